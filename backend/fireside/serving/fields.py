"""What becomes of a request's fields that Fireside has no use for.

One that would change the answer elsewhere is refused by name, and so is a misspelling of one of
ours. Any other is ignored, since clients add fields of their own.
"""

from collections.abc import Collection

from fireside.values.json_fields import Lacking, Shape, present_fields, read_object, refuse_misspelt

# These belong to OpenAI's API, and to those of llama-server, vLLM, Ollama and OpenRouter.
_LACKING: Lacking = {
    **dict.fromkeys(("n", "best_of", "n_cmpl", "length_penalty"), (1,)),
    **dict.fromkeys(("logprobs", "echo", "background", "ignore_eos", "use_beam_search"), (False,)),
    **dict.fromkeys(("min_tokens", "top_a", "smoothing_factor"), (0,)),
    **dict.fromkeys(("top_logprobs", "prompt_logprobs", "n_probs", "n_indent", "n_keep"), (0,)),
    **dict.fromkeys(("include_stop_str_in_output", "return_tokens", "grammar_lazy"), (False,)),
    **dict.fromkeys(("functions", "tools", "lora", "documents", "plugins"), ([],)),
    **dict.fromkeys(("stop_token_ids", "stop_sequences", "bad_words", "allowed_token_ids"), ([],)),
    **dict.fromkeys(("grammar_triggers", "context_management"), ([],)),
    **dict.fromkeys(("function_call", "tool_choice"), ("none", "auto")),
    **dict.fromkeys(("audio", "web_search_options", "moderation", "conversation", "prompt"), ()),
    **dict.fromkeys(("guided_json", "guided_regex", "guided_choice", "guided_grammar"), ()),
    **dict.fromkeys(("chat_template", "truncate_prompt_tokens", "previous_response_id"), ()),
    **dict.fromkeys(("messages", "instructions", "system", "suffix", "format"), ("",)),
    "t_max_predict_ms": (0, -1),
    "modalities": (["text"],),
    "options": ({},),
    "reasoning_format": ("auto", "deepseek"),
    "embd_normalize": (2,),
}
# Known to have no bearing on the answer, so they need no notice.
_IGNORED = {
    *("user", "metadata", "client_metadata", "safety_identifier", "service_tier", "store"),
    *("cache_control", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
    *("prediction", "parallel_tool_calls", "max_tool_calls", "keep_alive", "id_slot"),
    *("timings_per_token", "return_progress"),
}
_MOST_UNKNOWN, _LONGEST_NAME = 64, 64


def read_body(
    value: object, shape: type[Shape], also_known: Collection[str] = ()
) -> tuple[Shape, list[str]]:
    """Return a request's body as `shape`, and a notice if it has unknown fields."""
    body = read_object(value, shape, lacking=_LACKING)
    ours, of_others = {*shape.__struct_fields__, *also_known}, _IGNORED | _LACKING.keys()
    given = [name for name in present_fields(value) if name in ours or name not in of_others]
    refuse_misspelt(given, ours)
    unknown = [name[:_LONGEST_NAME] for name in given if name not in ours]
    notice = f"Fireside ignored fields that it does not know: {', '.join(unknown[:_MOST_UNKNOWN])}."
    return body, [notice] if unknown else []
