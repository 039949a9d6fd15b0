from kanphys.tasks.cases.source import load_source
from kanphys.tasks.fit.job import fit_source


def fit(source, options, clock, pysr_python=None):
    """A fit under the test's own clock."""
    return fit_source(load_source(source, options.model_dump(exclude_unset=True)), clock, pysr_python)
