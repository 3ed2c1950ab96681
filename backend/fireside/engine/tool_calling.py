"""The parts that a turn needs if it may call tools."""

from fireside.decode.call_reader import CallOptions, CallReader
from fireside.decode.call_sampler import CallGrammars, CallSampler
from fireside.decode.constrained import marker_spellings
from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler
from fireside.formats.calls import grammar_for_calls
from fireside.formats.matchers import CallMatcher, GrammarMatcher
from fireside.formats.table import TokenTable
from fireside.prompt.render import Renderer
from fireside.values.cancel import Cancel
from fireside.values.request import TurnRequest


class ToolCalling:
    """Making one compiles the calls' grammar. Close its `matcher` when the reply has ended."""

    def __init__(
        self, request: TurnRequest, renderer: Renderer, table: TokenTable, cancel: Cancel
    ) -> None:
        self._request, self._renderer, self._table = request, renderer, table
        self._syntax, self._tools = renderer.tool_support.syntax, request.callable_tools
        specials, is_parallel = table.vocabulary.specials, request.tool_choice.is_parallel
        grammar = grammar_for_calls(
            self._syntax, self._tools, specials, cancel, is_parallel=is_parallel
        )
        self.matcher = CallMatcher(table, grammar)

    def reader(self, reader: ReplyReader) -> CallReader:
        request, vocabulary = self._request, self._table.vocabulary
        options = CallOptions(
            self._syntax,
            self._tools,
            used_ids={call.id for each in request.messages for call in each.tool_calls},
            is_beside_json=request.constraint is not None,
            has_text=bool(request.reply_so_far.full_text) and request.tool_choice.mode == "auto",
            is_required=request.tool_choice.mode == "required",
        )
        return CallReader(reader, vocabulary.piece, vocabulary.specials, options)

    def sampler(
        self,
        sampler: Sampler,
        reader: ReplyReader,
        calls: CallReader,
        document: GrammarMatcher | None,
    ) -> CallSampler:
        request, families = self._request, self._renderer.known_markers
        is_required, is_new = request.tool_choice.mode == "required", request.reply_so_far.is_blank
        may_reason = is_new and request.reasoning is not False
        grammars = CallGrammars(
            self.matcher,
            is_required,
            None if is_required else document,
            before_calls=self._syntax.lead,
            before_answer=self._renderer.answer_header,
            thought_openings=marker_spellings([it.opening for it in families if may_reason]),
        )
        return CallSampler(grammars, self._table, sampler, reader, calls)
