import time
from contextlib import closing

import gguf
import numpy as np

from fireside import Cancel, Message, Sampling
from fireside.chats.database import Database, database_path
from fireside.chats.records import ChatRecord, Node
from fireside.chats.writer import ChatWriter


def greedy(tokens=24, **options):
    return Sampling(temperature=0, max_tokens=tokens, **options)


def chat(*texts):
    """Return messages that alternate between the user and the assistant."""
    return [Message(("user", "assistant")[index % 2], text) for index, text in enumerate(texts)]


def rewrite_model(source, target, metadata=None, change_tensor=None, **writer_options):
    """Copy a GGUF file, with other metadata or tensors."""
    reader = gguf.GGUFReader(source)
    changes = dict(metadata or {})
    architecture = changes.pop("general.architecture", None)
    writer = gguf.GGUFWriter(
        target, architecture or reader.fields["general.architecture"].contents(), **writer_options
    )
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture" and key not in changes:
            writer.add_key_value(key, field.contents(), *field.types[:2])
    for key, value in changes.items():
        is_count = type(value) is int
        kind = gguf.GGUFValueType.UINT32 if is_count else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)
    for tensor in reader.tensors:
        data = np.array(tensor.data)
        data = change_tensor(tensor.name, data) if change_tensor else data
        writer.add_tensor(tensor.name, data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


def split_model(source, target):
    """Write a model as several shards, and return them in order."""
    rewrite_model(source, target, split_max_tensors=8)
    return sorted(target.parent.glob(f"{target.stem}-0*.gguf"))


def save_chat(title, *texts, **fields):
    """Put a chat of alternating messages into the database, and return its record and messages."""
    nodes = []
    for index, text in enumerate(texts):
        parent = nodes[-1].id if nodes else None
        node = Node(Message(("user", "assistant")[index % 2], text), parent=parent)
        node.id = max(node.id, (parent or 0) + 1)
        nodes.append(node)
    record = ChatRecord(title=title, head=nodes[-1].id, **fields)
    with closing(Database(database_path())) as database:
        ChatWriter(database).add_tree(record, nodes)
    return record, nodes


def fresh_logits(model, tokens):
    """Return the logits after `tokens`, from a `LoadedModel` that is used for nothing else."""
    slot, size = model.slots.idle[-1], model.context.batch_size
    slot.clear()
    for start in range(0, len(tokens), size):
        slot.extend(tokens[start : start + size], Cancel())
    return slot.sequence.logits[-1]


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits.astype(np.float64))


def until(condition):
    """Wait for another thread to make a condition true."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def last_load(log):
    """Return what llama.cpp logged of the real load, which follows the dry ones."""
    return log[max(at for at, line in enumerate(log) if "loaded meta data" in line) :]
