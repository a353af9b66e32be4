"""Where `train` gets a model's features: a hidden state, a sentence embedding, or the logprobs of two answers."""

from dataclasses import replace

from fairsay.checkers.checker import Checker
from fairsay.checkers.heads.fitted import UnfittedHead
from fairsay.checkers.heads.replies import LanguageModelHead
from fairsay.checkers.strategies.packs import Pack
from fairsay.checkers.strategies.prompt import Prompt
from fairsay.checkers.strategies.steps import FEATURES, GENERATION, Step
from fairsay.core.errors import UsageError
from fairsay.core.model import Model, ModelSpec
from fairsay.core.vocabulary import Kind
from fairsay.models import identity
from fairsay.models.config import USUAL_ENCODER, config_path, find_spec
from fairsay.models.depth import depth_facts
from fairsay.models.encoder_config import as_encoder, is_sentence_encoder
from fairsay.plan.checkers import find_model, find_pack, only_pack, with_limits
from fairsay.plan.options import CheckerOptions
from fairsay.plan.sources import data_folder
from fairsay.store.workspace import Workspace

KINDS: tuple[Kind, ...] = ("claim", "pair")
QUESTIONS = ("is-true", "is-civil")
ANSWER_TOKENS = 4
_LANGUAGE_MODELS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")


def feature_checkers(options: CheckerOptions, layer: int | None, workspace: Workspace) -> list[Checker]:
    """Return, for claims and for pairs, the checkers whose results are the features."""
    name, spec, generates = _only_model(options)
    pack = find_pack(only_pack(options), data_folder(options.data), workspace)
    if generates and (layer or not is_sentence_encoder(spec)):
        model = find_model(name, options, workspace)
        model = replace(model, facts=model.facts | depth_facts(model, identity.read_model_config(spec), layer))
        return _vectors(model, pack.features("hidden-state"), pack)
    if layer:
        raise UsageError(f"--layer is for an hf: language model, which {name} is not.")
    if spec.backend != "hf":
        return _questions(find_model(name, options, workspace), pack)
    if spec.dtype == "auto":
        spec = spec.model_copy(update={"dtype": "float32"})  # Encoders are small, and some overflow in half precision.
    model = identity.resolve(name, with_limits(name, spec, options), workspace)
    return _vectors(as_encoder(model, workspace), (("text", "{text}"),), Pack())


def encoder_to_tune(options: CheckerOptions, workspace: Workspace) -> Model:
    """Find the encoder that `train --fine-tune` starts from."""
    chosen = options if options.given("models") else options.model_copy(update={"models": [USUAL_ENCODER]})
    name, spec, generates = _only_model(chosen)
    if spec.backend != "hf" or generates:
        raise UsageError(f"--fine-tune needs an hf: encoder, such as {USUAL_ENCODER}, which {name} is not.")
    return identity.resolve(name, spec.model_copy(update={"dtype": "float32"}), workspace)


def _only_model(options: CheckerOptions) -> tuple[str, ModelSpec, bool]:
    """Return the name and settings of the one model, and whether it is an hf: model that can write."""
    if len(options.models) != 1:
        raise UsageError("`train` takes one model, so give one --model.")
    spec = find_spec(options.models[0], config_path(options.models_file))
    config = identity.read_model_config(spec) if spec.backend == "hf" else {}
    return options.models[0], spec, any(name.endswith(_LANGUAGE_MODELS) for name in config.get("architectures") or [])


def source_checkers(of_claims: Checker, options: CheckerOptions, workspace: Workspace) -> tuple[Checker, Checker]:
    """Return the checkers that give the features of a text with a document: of the text alone, and with its source."""
    [step] = of_claims.chain
    if "layer" not in step.model.facts:
        raise UsageError(
            f"Some of these items have a document, but {of_claims.model} is an encoder, which reads a text alone. "
            "Give an hf: language model as the --model."
        )
    prompt = find_pack(only_pack(options), data_folder(options.data), workspace).support()
    alone = replace(of_claims, last=replace(step, kind="document"))
    return alone, replace(alone, last=replace(step, kind="document", prompt=prompt), exemplars=())


def _vectors(model: Model, prompt: Prompt, pack: Pack) -> list[Checker]:
    steps = [Step(model, FEATURES, kind, for_kind(prompt, kind)) for kind in KINDS]
    exemplars = tuple(text for role, text in prompt[:-1] if role == "user")
    return [Checker(model.name, FEATURES, UnfittedHead(), step, pack=pack.name, exemplars=exemplars) for step in steps]


def _questions(model: Model, pack: Pack) -> list[Checker]:
    checkers = []
    for kind in KINDS:
        for name in QUESTIONS:
            step = Step(model, GENERATION[0], kind, for_kind(pack.features(name), kind), max_tokens=ANSWER_TOKENS)
            checkers.append(Checker(model.name, name, LanguageModelHead(answer="yes-no"), step, pack=pack.name))
    return checkers


def for_kind(prompt: Prompt, kind: Kind) -> Prompt:
    """Have a prompt about one text read a pair, or a question and its answer, as one text."""
    joined = {"claim": "{text}", "pair": "{context} {text}", "document": "{question} {text}"}[kind]
    return tuple((role, template.replace("{text}", joined)) for role, template in prompt)
