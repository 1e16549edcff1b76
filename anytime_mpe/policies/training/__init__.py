"""Training the selectors, after Guo and Hsu. Queries import none of this.

Every run gives rows with the rough features and with the measured ones.

- Shares. Gradient boosting lowers the simulated loss directly. The hedge is the fixed shares with
  the least loss. The blend's weights are those that do best in cross-validation that leaves out
  whole families, or networks if there are under eight families. So the hedge grows with the trees'
  errors on unfamiliar models.
- Exact, proof and approximate. A genetic algorithm picks the features with which a decision tree
  has the least regret. A decision tree, naive Bayes, tree-augmented naive Bayes, bagging, boosting
  and stacking are compared in cross-validation. So are two learners that weigh a mistake by its
  loss, with the selected features and with all: a regression of every choice's loss, and gradient
  boosting. The least regret wins, and its scores are calibrated into chances on the held-out rows.
  For the exact and proof selectors, regret is the error rate.

For marginal MAP, a training query maximises 5% to 90% of an instance's unobserved variables.
``branch-and-bound``,
``gls`` and ``lns`` together stand for the MPE solvers, under the name ``projection``. In a plan,
their time is divided by the shares selector. Selectors trained without ``marginal_instances`` use
the shipped marginal selector.

For posteriors, a training query asks for all unobserved variables, or a tenth of them. The loss
takes a solver's error in percentage points where the MPE's takes its gap in log10, and an exact
answer counts as a proof. Without ``posterior_instances``, the shipped selector serves.

The MPE of a compact model is marginal MAP over its own variables, in training as in a query.
"""
