"""Offline choice of a solver and its cutoff for one model.

``tune`` takes these steps:

1. The engine solves each case, in up to a fifth of the budget. Its answer is the case's *target*.
2. The four solvers make tries of many lengths, in growing rounds. A solver that is clearly behind
   drops out. Where none reaches the target often enough, the target is lowered to what they do
   reach.
3. The fastest solver goes on alone, and each case's run lengths get a mixture. A case with fewer
   than eight successes is left out, and the output says how many cases remain.
4. The cutoff minimises the mean over the cases, so the hardest cases weigh most.
5. Up to 1,000 runs a case, on fresh seeds, check the prediction.
6. In the last 15% of the budget, the engine answers those cases with and without the profile, in up
   to 64 pairs of queries that stop at the best known answer. ``tune`` says what the profile gains
   or loses, where that is more than three standard errors. Use the profile only if it gains. These
   are the cases that it was tuned on, so others may gain less.
"""
