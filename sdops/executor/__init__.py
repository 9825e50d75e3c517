"""Planning and running graphs."""
