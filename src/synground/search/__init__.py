"""Encode a collection of photos once, then search it for anything."""

from synground.search.index import Index
from synground.search.sheet import contact_sheet
from synground.search.updating import Update

__all__ = ["Index", "Update", "contact_sheet"]
