"""The decision tree with which Chen et al. end, as their text describes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kanphys.tasks.advise.result import Answers, Kind


@dataclass(frozen=True)
class Question:
    """`choices` maps what a user types to the answer. The `usual` answer is taken if there is none, as `assumption`."""

    text: str
    choices: dict[str, Any]
    usual: str
    assumption: str


_YES_NO = {"yes": True, "no": False}
QUESTIONS = {
    "knowledge": Question(
        "How much of the physics is known? Full means a model that lacks only its constants",
        {word: word for word in ("none", "partial", "full")},
        "none",
        "no physics is known (--knowledge)",
    ),
    "goal": Question(
        "Do you want a formula, or only a prediction?",
        {word: word for word in ("formula", "prediction")},
        "prediction",
        "a prediction is enough (--goal)",
    ),
    "scarce": Question("Is data scarce?", _YES_NO, "no", "there is plenty of data (--scarce)"),
    "continual": Question("Does data keep arriving?", _YES_NO, "no", "no more data will come (--continual)"),
    "peaks": Question("Do the peaks matter most?", _YES_NO, "no", "peaks need no special care (--peaks)"),
}
TITLES: dict[Kind, str] = {
    "traditional": "a traditional method: the known model, with its constants fitted",
    "symbolic-kan": "a KAN that is turned into a formula",
    "kan": "a KAN as a predictor",
    "mlp": "an MLP",
}
_FOR_A_KAN = {
    "scarce": "data is scarce, and a KAN's smooth edges need fewer rows than an MLP",
    "continual": "data keeps arriving, and a KAN learns new rows without forgetting the old",
    "peaks": "peaks matter, and a KAN's local splines follow them where an MLP rounds them off",
}


@dataclass(frozen=True)
class Decision:
    model: Kind
    reason: str
    answers: Answers


def decide(given: Answers, ask: Callable[[str], Any]) -> Decision:
    """Walk the tree. `ask` answers a question, by its name, that the walk comes to and that `given` leaves open."""
    answers = {name: getattr(given, name) for name in QUESTIONS}

    def answer(name: str) -> Any:
        if answers[name] is None:
            answers[name] = ask(name)
        return answers[name]

    model, reason = _walk(answer)
    return Decision(model, reason, Answers(**answers))


def _walk(answer: Callable[[str], Any]) -> tuple[Kind, str]:
    if answer("knowledge") == "full":
        return (
            "traditional",
            "the physics is known, and its model needs less data and extrapolates better than any network",
        )
    reasons = []
    if answer("knowledge") == "partial":
        reasons.append("part of the physics is known, and a KAN takes it as derived inputs")
    if answer("goal") == "formula":
        wanted = "a formula is wanted, and a KAN's edges are functions of one variable that can be read and named"
        return "symbolic-kan", "; ".join([wanted, *reasons])
    reasons += [reason for name, reason in _FOR_A_KAN.items() if answer(name)]
    if reasons:
        return "kan", "; ".join(reasons)
    return "mlp", "only a prediction is wanted, from plenty of data that is all there"
