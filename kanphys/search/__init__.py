"""From a table to candidate formulas. The search only proposes: `estimate` and `tasks.fit` fit, compare and choose.

`search.search` runs the stages. Each leaves what it finds in one archive (`gp.archive`), which ranks formulas by their
description length and learns the noise from the best of them (`loss`). It stops once only noise is left.

1. `language` and `space` say what formulas are made of: atoms for the inputs, and the pieces that units suggest.
2. `sparse` regression tries short sums of those pieces. Most simple laws end here, in a tenth of a second.
3. `regimes` looks for `jumps`, searches either side of one alone, and joins the laws.
4. `kan` trains small Kolmogorov-Arnold networks. Their gradients show which inputs enter only together, and their
   edges are matched to functions.
5. `gp` is genetic programming on islands, some of which work on `parts` of the law. Its inner loop is the `kernel`.

Throughout, a formula is a sum of products (`sums`), which `rewrites` rearranges and `printing` turns into a tree.
What is plausible is priced in `estimate.costs`. `engines` holds other projects' searches, behind the same `outcome`.
"""
