"""A chat with pictures, written as each app writes it. Each picture has a colour of its own."""

import base64
import json

from tests.foreign_chats import BEGAN, claude_message, save
from tests.pictures import drawing, jpeg, png, saved


def encoded(data):
    return base64.b64encode(data).decode()


def url(colour):
    return f"data:image/png;base64,{encoded(png(colour))}"


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def chatgpt_chat(name, *messages):
    """Each message is its role, its parts and its other fields. It follows the one before."""
    mapping = {}
    for at, (role, parts, more) in enumerate(messages):
        content = {"content_type": "multimodal_text", "parts": parts}
        message = {"author": {"role": role}, "create_time": BEGAN + at, "content": content, **more}
        mapping[str(at)] = {"parent": str(at - 1), "message": message}
    head = {"current_node": str(len(messages) - 1), "mapping": mapping}
    return {"id": name, "title": name, "create_time": BEGAN, **head}


def pointer(address):
    return {"content_type": "image_asset_pointer", "asset_pointer": address}


def upload(file_id, name):
    return {"metadata": {"attachments": [{"id": file_id, "name": name}]}}


def chatgpt(folder):
    chart = {"message_type": "image", "image_url": "file-service://file-CCCCCCCC"}
    chat = chatgpt_chat(
        "ChatGPT",
        (
            "user",
            [pointer("file-service://file-AAAAAAAA"), "See"],
            upload("file-AAAAAAAA", "a.jpg"),
        ),
        ("assistant", ["Draw it."], {"recipient": "dalle.text2im"}),
        ("tool", [pointer("file-service://file-BBBBBBBB")], {}),
        ("assistant", ["Drawn."], {}),
        ("user", [pointer("sediment://file_00000001"), pointer("sediment://file_00000002")], {}),
        ("assistant", ["plot()"], {"recipient": "python"}),
        ("tool", ["Done"], {"metadata": {"aggregate_result": {"messages": [chart]}}}),
        ("user", ["Thanks"], {}),
    )
    put(folder / "file-AAAAAAAA-a.jpg", jpeg("red"))
    put(folder / "dalle-generations/file-BBBBBBBB-1f.webp", saved(drawing("lime"), "WEBP"))
    put(folder / "user-Ab1/file_00000001-2e.png", png("blue"))
    put(folder / "ChatGPT/image/file_00000002-3d.png", png("yellow"))
    put(folder / "file-CCCCCCCC.dat", png("cyan"))
    return save(folder / "conversations.json", [chat])


def open_webui(folder):
    output = [
        {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"},
        {
            "type": "function_call_output",
            "call_id": "1",
            "output": [
                {"type": "input_text", "text": "Seen"},
                {"type": "input_image", "image_url": url("lime")},
            ],
        },
        {"type": "image_generation_call", "result": encoded(png("blue"))},
    ]
    said = [
        ("user", {"content": "", "files": [{"type": "image", "url": url("red")}]}),
        ("assistant", {"content": "", "output": output}),
        ("user", {"content": "More"}),
        ("assistant", {"content": f"Here.\n\n![Image]({url('yellow')})\n\nLike it?"}),
        ("user", {"content": "Another"}),
        ("assistant", {"content": "", "files": [{"type": "image", "url": url("cyan")}]}),
        ("user", {"content": "Thanks"}),
    ]
    messages = {
        str(at): {"parentId": str(at - 1), "role": role, "timestamp": BEGAN + at, **fields}
        for at, (role, fields) in enumerate(said)
    }
    chat = {"title": "Open WebUI", "history": {"currentId": "6", "messages": messages}}
    return save(folder / "chat-export.json", [{"id": "w", "chat": chat}])


def llama_cpp(folder):
    scan = {"type": "PDF", "name": "scan.pdf", "content": "", "images": [url("lime"), url("blue")]}
    photo, shot = (
        {"type": "IMAGE", "name": name, "base64Url": url(colour)}
        for name, colour in (("a.png", "red"), ("shot.png", "yellow"))
    )
    calls = json.dumps([{"id": "c", "function": {"name": "look", "arguments": "{}"}}])
    said = [
        {"role": "user", "content": "See", "extra": [photo, scan]},
        {"role": "assistant", "content": "", "toolCalls": calls},
        {"role": "tool", "content": "Seen", "toolCallId": "c", "extra": [shot]},
        {"role": "assistant", "content": "Yellow."},
    ]
    messages = [{"id": f"m{at}", "timestamp": BEGAN + at, **it} for at, it in enumerate(said)]
    chat = {"conv": {"id": "l", "name": "llama.cpp"}, "messages": messages}
    return save(folder / "chat.json", chat)


def jan(folder):
    shot = {"type": "image", "mimeType": "image/png", "data": encoded(png("lime"))}
    said = [
        ("user", {"type": "image_url", "image_url": {"url": url("red")}}),
        ("assistant", {"type": "tool_call", "tool_name": "look", "input": {}, "output": [shot]}),
        ("user", {"type": "image", "text": {"value": "Old", "annotations": [url("blue")]}}),
    ]
    lines = [
        {"id": f"m{at}", "role": role, "created_at": BEGAN + at, "content": [block]}
        for at, (role, block) in enumerate(said)
    ]
    save(folder / "j" / "thread.json", {"id": "j", "title": "Jan"})
    return save(folder / "j" / "messages.jsonl", *lines)


def lm_studio(folder):
    def version(stored, colour):
        put(folder / "user-files" / stored, png(colour))
        save(folder / "user-files" / f"{stored}.metadata.json", {"originalName": "a.png"})
        file = {"type": "file", "fileIdentifier": stored, "fileType": "image"}
        return {"type": "singleStep", "role": "user", "content": [{"text": "See"}, file]}

    versions = [version("17 - 1.png", "red"), version("17 - 2.png", "lime")]
    reply = {"type": "singleStep", "role": "assistant", "content": [{"text": "Green."}]}
    messages = [{"versions": versions, "currentlySelected": 1}, {"versions": [reply]}]
    chat = {"name": "LM Studio", "createdAt": BEGAN * 1000, "messages": messages}
    return save(folder / "conversations" / "1.conversation.json", chat)


def claude(folder):
    def block(colour):
        source = {"type": "base64", "media_type": "image/png", "data": encoded(png(colour))}
        return {"type": "image", "source": source}

    use = [
        {"type": "tool_use", "id": "c", "name": "look", "input": {}},
        {"type": "tool_result", "tool_use_id": "c", "name": "look", "content": [block("lime")]},
    ]
    messages = [
        claude_message(0, "q", None, "human", [block("red"), {"type": "text", "text": "See"}]),
        claude_message(1, "a", "q", "assistant", use),
    ]
    chat = {"uuid": "c", "name": "Claude", "chat_messages": messages}
    return save(folder / "conversations.json", [chat])


def write_all(folder):
    for write in (chatgpt, open_webui, llama_cpp, jan, lm_studio, claude):
        write(folder / write.__name__)
    return folder
