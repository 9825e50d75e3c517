"""The compiler: it turns a graph's nodes into optimised operations and programs, for any shape.

It knows no platform. Each platform plugs in through `backend.Backend`.
"""
