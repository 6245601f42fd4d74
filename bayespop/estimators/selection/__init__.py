"""Choose markers for a two-valued outcome.

`methods` lists the ways, and `validation` judges any of them on held-out rows. SCAD and the lasso
are `tuning` over `paths`, solved by `newton`. The `horseshoe` is sampled by `gibbs` with
`augmentation`. Both compute with `products` and `quadratic`. `stepwise` is discriminant analysis.
"""
