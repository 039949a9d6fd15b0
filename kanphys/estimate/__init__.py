"""The estimation core: from a model and data to constants, noise, intervals, evidence and a verdict.

`model`      parameters → predictions and their Jacobian, and the observations that they are held against
`noise`      residuals → their scale, tails and outliers; `dependence` adds what rows share
`candidate`  `estimate` fits one proposed model under the noise that it finds
`posterior`  the same for a model with priors, held against several series
`select`     candidates → the choice, its rivals and the Pareto front, by description length
`verdict`    one word for how far the choice can be trusted

For a formula, `constants` makes the model, `multistart` finds where to start, `rounding` gives the printed digits,
`poles` checks it between the rows, and `costs` prices its structure.

Searches only propose. Whatever has constants gets them, and their intervals, from here.
"""
