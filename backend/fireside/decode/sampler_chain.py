"""From sampling options to a list of stages. A stage that is off is left out."""

from collections.abc import Callable, Sequence

from fireside.decode.stages import Centred, Custom, Exempting, Masking, Stage, TailFree
from fireside.native import samplers
from fireside.native.vocabulary import Vocabulary
from fireside.values.errors import FieldError
from fireside.values.sampling import CUTTING_STAGES, Sampling, is_greedy, uses_mirostat

# The infill sampler compares every pair of candidates.
_INFILL_CANDIDATES = 100


class SamplerChain:
    """The stages that one reply samples with, in order."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        sampling: Sampling,
        seed: int,
        prompt: Sequence[int],
        context: int,
    ) -> None:
        self._vocabulary = vocabulary
        self._sampling = sampling
        self._seed = seed
        self._prompt = prompt
        self._context = context
        self.is_greedy = is_greedy(sampling)
        self._top_k = min(max(sampling.top_k, sampling.min_keep), vocabulary.size)
        built = [
            ("bias", self._bias()),
            ("penalties", self._penalties()),
            *(
                (each, self._ordered(each) if isinstance(each, str) else Masking(Custom(each)))
                for each in sampling.samplers
            ),
        ]
        first = next((name for name, stage in built if stage), None)
        self.stages = [*(stage for _, stage in built if stage), self._choice()]
        self.shortlist = self._top_k if first == "top_k" else int(first is None and self.is_greedy)
        """If not 0, only this many of the best tokens can affect the choice."""

    def _bias(self) -> Stage | None:
        biases = {
            self._token(token): amount for token, amount in dict(self._sampling.logit_bias).items()
        }
        biases |= dict.fromkeys(self._vocabulary.suppressed(), float("-inf"))
        return Masking(samplers.bias(self._vocabulary, biases)) if biases else None

    def _token(self, token: int | str) -> int:
        if isinstance(token, int):
            if token >= self._vocabulary.size:
                message = f"Logit bias: ids go up to {self._vocabulary.size - 1:,}, not {token}."
                raise FieldError(message, "logit_bias")
            return token
        tokens = self._vocabulary.tokenize(token)
        if len(tokens) != 1:
            message = f"Logit bias: {token!r} is not one token but {tokens}. Give an id."
            raise FieldError(message, "logit_bias")
        return tokens[0]

    def _penalties(self) -> Stage | None:
        s = self._sampling
        strengths = (s.repeat_penalty, s.frequency_penalty, s.presence_penalty)
        if strengths == (1, 0, 0):
            return None
        stage = self._with_history(
            s.repeat_last_n, lambda recent: samplers.penalties(self._vocabulary, recent, *strengths)
        )
        return Exempting(stage, self._vocabulary.newline) if stage and not s.penalize_nl else stage

    def _dry(self) -> Stage | None:
        s = self._sampling
        shape = (s.dry_multiplier, s.dry_base, s.dry_allowed_length)
        return self._with_history(
            s.dry_penalty_last_n,
            lambda recent: samplers.dry(self._vocabulary, *shape, recent, s.dry_sequence_breakers),
        )

    def _with_history(self, last_n: int, make: Callable[[int], Stage]) -> Stage | None:
        """Make a stage that has seen the prompt's last tokens. llama.cpp would read -1 as off."""
        recent = self._context if last_n < 0 else min(self._context, last_n)
        if not recent:
            return None
        stage = make(recent)
        for token in self._prompt[-recent:]:
            stage.accept(token)
        return stage

    def _ordered(self, name: str) -> Stage | None:
        s, keep = self._sampling, max(1, self._sampling.min_keep)
        stages: dict[str, tuple[bool, Callable[[], Stage | None]]] = {
            "dry": (s.dry_multiplier > 0, self._dry),
            "top_n_sigma": (
                s.top_n_sigma > 0,
                lambda: Masking(samplers.top_n_sigma(s.top_n_sigma), keep),
            ),
            "top_k": (s.top_k > 0, lambda: samplers.top_k(self._top_k)),
            "tfs": (s.tfs < 1, lambda: TailFree(s.tfs, keep)),
            "typ_p": (s.typical < 1, lambda: samplers.typical(s.typical, keep)),
            "top_p": (s.top_p < 1, lambda: samplers.top_p(s.top_p, keep)),
            "min_p": (s.min_p > 0, lambda: samplers.min_p(s.min_p, keep)),
            "xtc": (
                s.xtc_probability > 0,
                lambda: samplers.xtc(s.xtc_probability, s.xtc_threshold, keep, self._seed),
            ),
            "temperature": (not self.is_greedy, self._temperature),
            "infill": (s.infill, lambda: samplers.infill(self._vocabulary, _INFILL_CANDIDATES)),
        }
        is_on, make = stages[name]
        is_replaced = name in CUTTING_STAGES and uses_mirostat(s)
        return make() if is_on and not is_replaced else None

    def _temperature(self) -> Stage | None:
        s = self._sampling
        if s.dynatemp_range:  # It can reach 0, which masks all tokens but one.
            return Masking(
                Centred(samplers.temperature(s.temperature, s.dynatemp_range, s.dynatemp_exp))
            )
        return None if s.temperature == 1 else samplers.temperature(s.temperature, 0, 1)

    def _choice(self) -> Stage:
        s = self._sampling
        if self.is_greedy:
            return samplers.greedy()
        if s.mirostat == 1:
            return samplers.mirostat(self._vocabulary, self._seed, s.mirostat_ent, s.mirostat_lr)
        if s.mirostat == 2:
            return samplers.mirostat_2(self._seed, s.mirostat_ent, s.mirostat_lr)
        if s.adaptive_target >= 0:
            return samplers.adaptive_p(s.adaptive_target, s.adaptive_decay, self._seed)
        return samplers.draw(self._seed)
