"""A tool's result as text. Nothing that it links to is fetched."""

import json

import mcp_types as types

from fireside.values.text import well_formed
from fireside.values.wording import size


def result_text(result: types.CallToolResult) -> str:
    parts = [text for each in result.content if (text := _text(each)).strip()]
    has_text = any(isinstance(it, types.TextContent) and it.text.strip() for it in result.content)
    # A server is meant to repeat structured content as text, and both would cost twice the tokens.
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    nothing = "The tool failed, and gave no reason." if result.is_error else "(No output.)"
    return well_formed("\n\n".join(parts)) or nothing


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return _left_out("A picture", block.mime_type, block.data)
        case types.AudioContent():
            return _left_out("A sound", block.mime_type, block.data)
        case types.ResourceLink():
            about = f" {block.description}" if block.description else ""
            return f"[A link to {block.name}: {block.uri}]{about}"
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"[{resource.uri}]\n{resource.text}"
    return _left_out(f"The file {resource.uri}", resource.mime_type, resource.blob)


def _left_out(what: str, kind: str | None, base64: str) -> str:
    length = size(len(base64.rstrip("=")) * 3 // 4)
    return f"[{what} ({kind or 'binary'}, {length}), which cannot be shown.]"
