"""One conversation, written as each app writes it.

Ask ─ First answer
    └ Second answer (with reasoning) ─ More ─ Last answer

`is_bare` leaves out every optional field.
"""

import json
import zipfile
from datetime import UTC, datetime

from PySide6.QtCore import QByteArray, QDataStream, QIODevice, QUrl

BEGAN = 1_700_000_000
TITLE, ASK, THOUGHT = "Crème <b>brûlée</b>", "Wie geht’s?\nÇa va", "Let me think."
# Key, parent, role, text, reasoning.
SAID = (
    ("q1", None, "user", ASK, ""),
    ("a1", "q1", "assistant", "First answer", ""),
    ("a2", "q1", "assistant", "Second answer", THOUGHT),
    ("q2", "a2", "user", "More", ""),
    ("a3", "q2", "assistant", "Last answer", ""),
)
SHOWING = [ASK, "Second answer", "More", "Last answer"]


def save(path, *values, encoding="utf-8", newline="\n"):
    """Write one value as JSON, or several as JSON Lines."""
    indent = None if path.suffix == ".jsonl" else 1
    text = "".join(json.dumps(each, ensure_ascii=False, indent=indent) + "\n" for each in values)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding, newline=newline)
    return path


def zipped(path):
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        archive.write(path, path.name)
        archive.writestr("user.json", '{"id": "user-1"}')
        archive.writestr("shared_conversations.json", '[{"id": "1", "title": "Shared"}]')
    return path.with_suffix(".zip")


def optional(is_bare, **fields):
    return {} if is_bare else fields


def chatgpt_chat(name="c1", title=TITLE, said=SAID, is_bare=False):
    def entry(parent, role, content, at, **more):
        time = None if is_bare else BEGAN + at
        message = {"author": {"role": role}, "create_time": time, "content": content, **more}
        return {"parent": parent, "message": message}

    hidden = {"is_visually_hidden_from_conversation": True}
    mapping = {
        "root": {"parent": None, "message": None},
        "system": entry(
            "root", "system", {"content_type": "text", "parts": ["x"]}, 0, metadata=hidden
        ),
    }
    for at, (key, parent, role, text, reasoning) in enumerate(said):
        before = parent or "system"
        if reasoning:
            thoughts = {"content_type": "thoughts", "thoughts": [{"content": reasoning}]}
            mapping["think"], before = entry(before, role, thoughts, at), "think"
        mapping[key] = entry(before, role, {"content_type": "text", "parts": [text]}, at)
    times = {"create_time": BEGAN, "update_time": BEGAN + len(said)}
    head = {"current_node": said[-1][0], "mapping": mapping}
    return {"id": name, "title": None if is_bare else title, **times, **head}


def chatgpt(folder, is_bare=False, **how):
    return zipped(save(folder / "conversations-000.json", [chatgpt_chat(is_bare=is_bare)], **how))


def claude_message(at, key, parent, sender, content):
    return {
        "uuid": key,
        "parent_message_uuid": parent or "00000000-0000-4000-8000-000000000000",
        "sender": sender,
        "created_at": datetime.fromtimestamp(BEGAN + at, UTC).isoformat().replace("+00:00", "Z"),
        "content": content,
    }


def claude(folder, is_bare=False, **how):
    def message(at, key, parent, role, text, reasoning):
        if is_bare:  # As older exports are: one branch, and only text.
            return {"sender": role.replace("user", "human"), "text": text}
        thought = [{"type": "thinking", "thinking": reasoning}] * bool(reasoning)
        content = [*thought, {"type": "text", "text": text}]
        return claude_message(at, key, parent, role.replace("user", "human"), content)

    messages = [message(at, *each) for at, each in enumerate(SAID) if not (is_bare and at == 1)]
    chat = {"uuid": "c1", **optional(is_bare, name=TITLE), "chat_messages": messages}
    return zipped(save(folder / "conversations.json", [chat], **how))


def open_webui(folder, is_bare=False, **how):
    def message(at, parent, role, text, reasoning):
        details = f'<details type="reasoning" done="true" duration="7">\n<summary>T</summary>\n> {reasoning}\n</details>\n'  # noqa: E501
        content = details * bool(reasoning) + text
        known = optional(is_bare, model="llama3", timestamp=BEGAN + at)
        return {"parentId": parent, "role": role, "content": content, **known}

    messages = {key: message(at, *rest) for at, (key, *rest) in enumerate(SAID)}
    chat = {"history": {"currentId": "a3", "messages": messages}, **optional(is_bare, title=TITLE)}
    item = chat if is_bare else {"chat": chat, "created_at": BEGAN, "pinned": True}
    return save(folder / "chat-export.json", [item], **how)


def jan(folder, is_bare=False, **how):
    def line(at, key, parent, role, text, reasoning):
        parts = {"reasoning": reasoning, "text": text}.items()
        content = [{"type": kind, "text": {"value": value}} for kind, value in parts if value]
        links = {"parentId": parent} | ({"activeChildId": "a2"} if key == "q1" else {})
        time = {"created_at": (BEGAN + at) * 1000}
        return {
            "id": key,
            "role": role,
            "content": content,
            **time,
            **optional(is_bare, metadata=links),
        }

    thread = folder / "threads" / "t1"
    about = optional(is_bare, title=TITLE, assistants=[{"instructions": "Be brief."}])
    save(thread / "thread.json", {"id": "t1", **about}, **how)
    lines = [line(at, *each) for at, each in enumerate(SAID) if not (is_bare and at == 1)]
    save(thread / "messages.jsonl", *lines, **how)
    return folder


def lm_studio(folder, is_bare=False, **how):
    def version(_key, _parent, role, text, reasoning):
        if role == "user":
            return {"type": "singleStep", "role": role, "content": [{"text": text}]}
        thought = {
            "type": "contentBlock",
            "style": {"type": "thinking"},
            "content": [{"text": reasoning}],
        }
        answer = {"type": "contentBlock", "content": [{"text": text}, {}]}
        return {"type": "multiStep", "role": role, "steps": [thought] * bool(reasoning) + [answer]}

    groups = (SAID[:1], SAID[1:3], SAID[3:4], SAID[4:])
    messages = [
        {"currentlySelected": len(group) - 1, "versions": [version(*each) for each in group]}
        for group in groups
    ]
    about = optional(is_bare, name=TITLE, systemPrompt="Be brief.")
    chat = {"createdAt": BEGAN * 1000, "messages": messages, **about}
    save(folder / "conversations" / "Work" / "1.conversation.json", chat, **how)
    return folder / "conversations"


def llama_cpp(folder, is_bare=False, **how):
    messages = [{"id": "root", "role": "system", "content": "", "parent": None}]
    for at, (key, parent, role, text, reasoning) in enumerate(SAID):
        place = {"id": key, "parent": parent or "root", "timestamp": (BEGAN + at) * 1000}
        thought = optional(not reasoning, reasoningContent=reasoning)
        messages.append({"role": role, "content": text, **place, **thought})
    session = {"id": "s1", **optional(is_bare, name=TITLE, currNode="a3")}
    if is_bare:
        return save(folder / "old.json", {"conv": session, "messages": messages}, **how)
    lines = ({"type": "message", "message": each} for each in messages)
    return zipped(save(folder / "s1.jsonl", {"type": "session", **session}, *lines, **how))


def gpt4all(folder, is_bare=False, version=12, has_extras=False):
    """Written by Qt itself. This format has no branches."""
    data = QByteArray()
    out = QDataStream(data, QIODevice.OpenModeFlag.WriteOnly)
    out.setVersion(QDataStream.Version.Qt_6_2)

    def strings(*texts):
        for text in texts:
            out.writeQString(text)

    def parts(text, reasoning):
        out.writeInt64(2 + has_extras)
        strings("Think: ", f"<think>{reasoning}</think>"), out.writeInt32(7000), out.writeInt64(0)
        if has_extras:
            strings("ToolCall: ", "1+1", "javascript_interpret"), out.writeInt64(1)
            strings("code"), out.writeInt32(0), out.writeQVariant("1+1")
            strings("2"), out.writeInt32(0), strings(""), out.writeInt64(1)
            strings("ToolResponse: ", "2"), out.writeInt64(0)
        strings("Text: ", text), out.writeInt64(0)

    out.writeUInt32(0xF5D553CC), out.writeInt32(version), out.writeInt64(BEGAN)
    strings("g1", "" if is_bare else "Generated", "" if is_bare else TITLE, "Llama 3")
    out.writeQStringList([] if is_bare else ["notes"])
    out.writeInt32(4)
    for _, _, role, text, reasoning in (SAID[0], *SAID[2:]):
        has_parts = reasoning and version == 12
        if version == 11:
            out.writeInt32(0)
        whole = f"<think>{reasoning}</think>{text}" if reasoning else text
        strings("Prompt: " if role == "user" else "Response: ", "" if has_parts else whole)
        strings("Better" if has_extras and text == "Last answer" else "")
        for _ in range(4 + (role == "assistant")):
            out.writeBool(False)
        out.writeInt64(1), strings(*"abcdefg"), [out.writeInt32(-1) for _ in range(3)]
        has_file = has_extras and text == ASK
        out.writeInt64(has_file)
        if has_file:
            out << QUrl("file:///my notes.txt") << QByteArray(b"Attached")
        if version == 12:
            parts(text, reasoning) if has_parts else out.writeInt64(0)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gpt4all-g1.chat").write_bytes(data.data())
    return folder / "gpt4all-g1.chat"


TEXT_FORMATS = (chatgpt, claude, open_webui, jan, lm_studio, llama_cpp)
