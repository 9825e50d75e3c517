"""Protobuf message classes for the schemas in proto/.

The classes are built from a descriptor set, in a private descriptor pool. Generated modules would
tie sdops to one range of protobuf versions, and the default pool could clash with other packages.
"""

from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from sdops.core.critical import critical_section, lazy_import

Message: TypeAlias = Any


@cache
def _pool() -> Any:
    """Returns the private descriptor pool, loaded from schemas.binpb."""
    with critical_section():
        from google.protobuf import descriptor_pb2, descriptor_pool

    files = Path(__file__).with_name("schemas.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(files).file:
        pool.Add(file)
    return pool


@cache
def message_class(name: str) -> Any:
    """Returns the class of the protobuf message `sdops.<name>`."""
    factory = lazy_import("google.protobuf.message_factory")
    return factory.GetMessageClass(_pool().FindMessageTypeByName(f"sdops.{name}"))
