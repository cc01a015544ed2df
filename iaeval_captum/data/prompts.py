"""Data for models that write text: prompts and completions, chat messages, or plain text."""

from collections.abc import Mapping
from typing import Any

from iaeval_captum.data.cells import as_items, listed
from iaeval_captum.data.columns import (
    Columns,
    called,
    described,
    first_called,
    given_columns,
    is_categorical,
    named,
    sample,
    unclear,
    unread_texts,
)
from iaeval_captum.data.names import (
    COMPLETIONS,
    CONTEXTS,
    LABELS,
    MESSAGES,
    PROMPTS,
    SINGLES,
    name_key,
)
from iaeval_captum.data.records import KINDS, ReadOptions, Record
from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError

# Chat templates drop a message whose role is spelled otherwise. The last two are ShareGPT's.
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")}
_ROLES |= {"human": "user", "gpt": "assistant"}


def prompt_columns(table: Table, options: ReadOptions) -> Columns:
    """The texts are a prompt's parts, messages or plain text, and the label is the completion."""
    texts, labels, _ = given_columns(table, options)
    if table.roles:
        return Columns(texts, labels)
    if not table.has_header:
        return _by_position(table, options, texts, labels)
    if not labels and (chat := [i for i in called(table, MESSAGES) if i in texts or not texts]):
        return Columns(chat[:1], [])
    # In queries, `target` chooses what is explained, unless the training data has it too.
    is_query = options.like is not None and not options.labelled
    has_prompt = texts or called(table, PROMPTS[0])
    completions = COMPLETIONS[:-1] if is_query and has_prompt else COMPLETIONS
    labels = labels or first_called(table, completions, texts, "label")
    if texts:
        return Columns(texts, labels)
    # With no completion, `source` beside `text` says where the text came from.
    groups = [*PROMPTS, SINGLES] if labels else [PROMPTS[0], SINGLES, *PROMPTS[1:]]
    texts = first_called(table, groups, labels, "text")
    if not texts and len(table.names) == 1 and not labels:
        texts = [0]
    if not texts or (not labels and options.labelled and _has_classes(table)):
        raise _unsuitable(table, options)
    context = [i for i in called(table, CONTEXTS) if i not in texts + labels and sample(table, i)]
    if (
        context
        and labels
        and (len(context) > 1 or name_key(table.names[texts[0]]) != "instruction")
    ):
        raise unclear(table, "text", texts + context)
    texts += context if name_key(table.names[texts[0]]) == "instruction" else []
    return Columns(texts, labels, unread_texts(table, texts + labels, "To join two in the prompt"))


def read_prompts(table: Table, columns: Columns, options: ReadOptions) -> list[Record | None]:
    """A record for each row, or `None` for one with no text. Spaces are kept as they are."""
    texts, labels, _ = columns
    name = name_key(table.names[texts[0]])
    if name in MESSAGES or any(isinstance(value, list) for value in table.columns[texts[0]][:50]):
        if options.kind != "completion":
            raise _unsuitable(table, options)
        chats = [_messages(table, row, texts + labels) for row in range(len(table.numbers))]
        return [{"messages": chat} if chat else None for chat in chats]
    rows = zip(*map(table.strings, texts), strict=True)
    prompts = ["\n\n".join(filter(str.strip, parts)) for parts in rows]
    trained_on = options.like.records[0] if options.like else {}
    if not labels and options.kind == "completion" and _is_plain(name, trained_on, options):
        return [{"text": text} if text else None for text in prompts]
    if not labels and options.labelled:
        raise _unsuitable(table, options)
    completions = table.strings(labels[0]) if labels else [""] * len(prompts)
    records: list[Record | None] = []
    for prompt, completion in zip(prompts, completions, strict=True):
        turns = {"prompt": prompt} | ({"completion": completion} if completion else {})
        if "messages" in trained_on and table.roles:
            roles = zip(("user", "assistant"), turns.values(), strict=False)
            records.append({"messages": [{"role": who, "content": text} for who, text in roles]})
        else:
            records.append(turns)
    return [record if prompt else None for prompt, record in zip(prompts, records, strict=True)]


def has_completion(record: Record) -> bool:
    if "messages" in record:
        return any(message["role"] == "assistant" for message in record["messages"][1:])
    return "completion" in record or "text" in record


def _is_plain(name: str, trained_on: Record, options: ReadOptions) -> bool:
    """Whether a lone column is text to score as a whole, and not a prompt to complete."""
    if options.like is None:
        return bool(options.text_columns) or not any(name in group for group in PROMPTS[:3])
    as_in_training = name in map(name_key, options.like.text_columns)
    return "text" in trained_on if as_in_training else name in SINGLES


def _by_position(
    table: Table, options: ReadOptions, texts: list[int], labels: list[int]
) -> Columns:
    if texts and (labels or options.text_columns):
        return Columns(texts, labels)
    free = [i for i in range(len(table.names)) if i not in texts + labels]
    if len(table.names) != 2 or (not labels and is_categorical(sample(table, free[-1]))):
        raise _unsuitable(table, options)
    texts, labels = texts or free[:1], labels or free[-1:]
    note = (
        f"{table.source} has no header: read the prompt from column {named(table, texts)} and "
        f"the completion from column {named(table, labels)}."
    )
    return Columns(texts, labels, [note])


def _has_classes(table: Table) -> bool:
    return bool(table.class_names or called(table, {"tags", "nertags"}.union(*LABELS)))


def _messages(table: Table, row: int, columns: list[int]) -> list[dict[str, Any]]:
    """The messages of one column, or of a prompt's and then a completion's."""
    messages = []
    for column in columns:
        value = table.columns[column][row]
        items = as_items(value)
        for item in ([value] if value else []) if items is None else items:
            fields = item.items() if isinstance(item, Mapping) else ()
            message = {key: part for key, part in fields if part is not None}
            if "from" in message and "value" in message:
                message = {"role": message["from"], "content": message["value"]}
            if "role" not in message or not message.keys() & {"content", "tool_calls"}:
                problem = (
                    f"holds {listed([str(item)])}, where a list of messages is needed, each with "
                    "a role and a content."
                )
                raise table.refusal(row, column, problem)
            message["role"] = _ROLES.get(name_key(str(message["role"])), message["role"])
            if not isinstance(message.get("content", []), list):
                message["content"] = table.string(message["content"], row, column)
            messages.append(message)
    return messages


def _unsuitable(table: Table, options: ReadOptions) -> InputError:
    plain = ", or only --text-column for plain text" if options.kind == "completion" else ""
    return InputError(
        f"{table.source}: the task needs {KINDS[options.kind]}, and found none. {described(table)} "
        f"Give --text-column for the prompt and --label-column for the completion{plain}."
    )
