"""Archive formats, recognised by content."""

from .fields import Unreadable
from .parser import Parser, parse_record

__all__ = ["Parser", "Unreadable", "parse_record"]
