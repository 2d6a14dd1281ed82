"""Collections in pages.

The link to the next page is that of the recorded Dell's DellSlots, and Tacklebox's redfish_utilities/logs.py follows
such links in logs. The count is that of the whole collection. A `$skip` past the end is an error, as iDRAC's scripts
expect.
"""

from __future__ import annotations

from urllib.parse import parse_qsl

from .wire import Document, Refused


def page(document: Document, query: str, size: int | None) -> Document:
    """Return the part of a document that a query asks for. The root offers no query but `$skip` and `$top`."""
    options = {name: value for name, value in parse_qsl(query) if name.startswith("$")}
    if options.keys() - {"$skip", "$top"}:
        raise Refused(501, "Base.1.12.QueryNotSupported", "Only $skip and $top are supported.")
    if "Members" not in document:
        if options:
            raise Refused(400, "Base.1.12.QueryNotSupportedOnResource", "This is not a collection.")
        return document
    if not all(value.isdecimal() for value in options.values()):
        raise Refused(400, "Base.1.12.QueryParameterValueTypeError", "$skip and $top take a number.")
    members, skip = document["Members"], int(options.get("$skip", 0))
    if skip and skip >= len(members):
        raise Refused(400, "Base.1.12.QueryParameterOutOfRange", "$skip is past the last member.")
    shown = members[skip:][: int(options.get("$top", len(members)))][:size]
    end = skip + len(shown)
    more = {"Members@odata.nextLink": f"{document['@odata.id']}?$skip={end}"} if shown and end < len(members) else {}
    return document | {"Members": shown} | more
