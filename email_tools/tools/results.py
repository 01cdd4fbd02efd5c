"""What the results of all tools have in common.

A result is a TypedDict, and the output schemas of MCP and OpenAPI are made from it. Describe such a type in a
comment, because its docstring would become part of those schemas.
"""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class Result(TypedDict):
    ok: Literal[True]


# A picture for the model to look at. Any tool can return one, as the `image` of its result. MCP moves `data`,
# which is base64, out of the JSON and into an image block.
class Image(TypedDict):
    content_type: str
    data: NotRequired[str]


# A base for types with a `from` key. `from` is a Python keyword, so the class syntax cannot declare it.
HasFrom = TypedDict("HasFrom", {"from": str})
