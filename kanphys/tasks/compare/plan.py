"""The trials that a comparison needs."""

from kanphys.errors import InputError
from kanphys.tasks.compare.result import CompareOptions, SplitName, Study, percent
from kanphys.tasks.compare.trial import Trial, lesson_count

PUBLISHED_FRACTIONS: dict[Study, tuple[float, ...]] = {
    "sparsity": (1, 0.5, 0.25, 0.1, 0.05),
    "continual": (1, 0.5, 0.25, 0.1),
    "extremes": (1,),
}
# With fewer, nothing is left to fit once some rows are kept back to validate on.
MIN_LESSON_ROWS = 4


def plan(options: CompareOptions, training_rows: dict[SplitName, int]) -> tuple[list[Trial], list[str]]:
    """The trials, and a warning for those left out for want of rows.

    They go seed by seed and the small ones first, so that a comparison that is cut short has many whole rows.
    pykan takes longer than all the others together, and comes last.
    """
    served: dict[tuple[bool, float], tuple[Study, ...]] = {}
    skipped, fewest = [], min(training_rows.values())
    for study in options.study:
        for fraction in _fractions(study, options):
            if round(fraction * fewest) // lesson_count((study,)) < MIN_LESSON_ROWS:
                skipped.append(f"{study} at {percent(fraction)}")
            else:
                key = (study == "continual", fraction)
                served[key] = (*served.get(key, ()), study)
    reason = f"would train on fewer than {MIN_LESSON_ROWS} of the {fewest:,} training rows at a time"
    if not served:
        raise InputError(f"{', '.join(skipped)} {reason}. Add rows, or choose another --study or --fractions")
    trials = [
        Trial(studies, split, model, fraction, seed)
        for seed in range(options.seed, options.seed + options.seeds)
        for (_, fraction), studies in sorted(served.items())
        for split in training_rows
        for model in options.models
    ]
    trials.sort(key=lambda trial: trial.model == "pykan")
    return trials, [f"left out, as they {reason}: {', '.join(skipped)}"] if skipped else []


def _fractions(study: Study, options: CompareOptions) -> list[float]:
    """The largest first. Extremes are judged on the largest alone."""
    fractions = sorted(options.fractions or PUBLISHED_FRACTIONS[study], reverse=True)
    return fractions[:1] if study == "extremes" else fractions
