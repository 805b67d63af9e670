# Where tasks run. No stage depends on these, so changing them reruns nothing.
runner:
  workers: -1       # processes on this machine; -1 is one per core
  scheduler: null   # or the address of a Dask scheduler

# ---- Drug screens ----

trials: 50          # seeds 0, 1, ...; seeds from 1000 up are for development
stand_in: false     # `make quick` sets it, to use corners of the bundled screen in place of downloads

pretrain:
  widths: [16, 32, 64, 128]
  epochs: 30
  seed: 1000

# The two sides of Theorem 1, on a simulated screen (notebook 02).
theorem1:
  lambdas: [0.001, 0.1, 1, 10, 100]
  epochs: 60

# Settings laid over every estimator that has them: in the stages, and in the lessons' live loops.
model_changes: {}
lesson_changes: {max_epochs: 30, gan_epochs: 15, lambdas: [0.01, 1], n_trees: 20, n_draws: 50}

# What the paper's text fixes: inputs and ψ as they are, plain Adam, Eq. 5's sum, and the grid of λ.
paper:
  networks: &as_they_are {standardise: [], min_components: null, weight_decay: 0}
  eq5: &eq5 {<<: *as_they_are, loss: sum}
  lambdas: &lambdas [0.001, 0.01, 0.1, 1, 10, 100, 1000]

# Eight settings for each family, on development seeds. CFR takes TARNet's winner, and GNN+MMD and
# GraphITE take the GNN's. In the paper's setting, what its text fixes is not tuned.
paper_tuning:
  screens: [ccle, gdsc]
  first_seed: 1000
  trials: 6
  fixed: {<<: *eq5, n_trees: 50}
  grids:
    BART: {model: BART, n_draws: [50, 100, 200, 300, 400, 600, 800, 1000]}
    Treatment Embedding: {model: TreatmentEmbedding, learning_rate: &rates [0.003, 0.01], batch_size: &batches [128, 256], treatment_pace: [1.0, 10.0]}
    TARNet: {model: TARNet, learning_rate: *rates, batch_size: *batches, treatment_pace: [1.0, 10.0]}
    GANITE: {model: GANITE, learning_rate: *rates, batch_size: *batches, alpha: [1.0, 10.0]}
    GNN: {model: GNN, learning_rate: *rates, batch_size: *batches, treatment_pace: [0.1, 1.0]}

# The same in our setting. The winners are the estimators' defaults, but for the shape of the boosted
# trees: near ties trade places between processors and libraries, and defaults do not follow them.
tuning:
  screens: [ccle, gdsc]
  first_seed: 1000
  trials: 6
  fixed: {}
  grids:
    Drug mean: {model: DrugMean, prior_rows: [0, 0.1, 0.3, 0.5, 1.0, 1.5, 2.0, 3.0]}
    BART: {model: BART, n_trees: [50, 100], n_draws: [100, 200], min_components: [8, 32]}
    Treatment Embedding: {model: TreatmentEmbedding, learning_rate: *rates, treatment_pace: [3.0, 10.0], min_components: [8, 32]}
    TARNet: {model: TARNet, learning_rate: *rates, treatment_pace: [3.0, 10.0], min_components: [8, 32]}
    GANITE: {model: GANITE, learning_rate: *rates, alpha: [1.0, 10.0], min_components: [8, 32]}
    GNN: {model: GNN, learning_rate: *rates, treatment_pace: [0.1, 0.5], min_components: [8, 32]}
    SIN: {model: SIN, learning_rate: [0.001, 0.003], treatment_pace: [1.0, 5.0], min_components: [8, 32]}
    Boosted trees: {model: BoostedTrees, max_depth: [3, 6], min_samples_leaf: [2, 8], min_components: [8, 32]}

# An experiment scores its methods on each screen, at each combination of `eta` (40 by default),
# `drug_share` (1) and `zero_shot` (false), over `trials` seeds unless it names its own number.
# A method is an estimator of the graphite module, with any settings that are not its defaults.

# The paper's setting: what `paper_tuning` fixes, and its winners.
table2:
  screens: [ccle, gdsc]
  methods:
    Mean: &mean {model: Mean}
    OLS: {model: OLS, scale_covariates: false}
    BART: &paper_bart {model: BART, n_trees: 50, min_components: null, n_draws: 600}
    Treatment Embedding: &paper_embedding {<<: *eq5, model: TreatmentEmbedding, learning_rate: 0.003, batch_size: 128, treatment_pace: 10.0}
    TARNet: &paper_tarnet {<<: *eq5, model: TARNet, learning_rate: 0.003, batch_size: 128, treatment_pace: 1.0}
    CFR: &paper_cfr {<<: *paper_tarnet, model: CFR, lambdas: *lambdas}
    GANITE: &paper_ganite {<<: *as_they_are, model: GANITE, learning_rate: 0.003, batch_size: 256, alpha: 1.0}
    GNN: &paper_gnn {<<: *eq5, model: GNN, learning_rate: 0.01, batch_size: 128, treatment_pace: 0.1}
    GNN+MMD: &paper_gnn_mmd {<<: *paper_gnn, model: GNNMMD, lambdas: *lambdas}
    GraphITE: &paper_graphite {<<: *paper_gnn, model: GraphITE, lambdas: *lambdas}
    Drug mean: &drug_mean {model: DrugMean}
    # The paper's protocol does select on outcomes, so GraphGP is asked to correct for that.
    GraphGP: &graphgp {model: GraphGP, correct_selection: true}

# Our setting: the estimators' defaults.
table2_tuned:
  screens: [ccle, gdsc]
  methods:
    Mean: *mean
    OLS: {model: OLS}
    BART: &bart {model: BART}
    Treatment Embedding: {model: TreatmentEmbedding}
    TARNet: {model: TARNet}
    CFR: {model: CFR, lambdas: *lambdas}
    GANITE: {model: GANITE}
    GNN: &gnn {model: GNN}
    GNN+MMD: &gnn_mmd {model: GNNMMD, lambdas: *lambdas}
    GraphITE: &graphite {model: GraphITE, lambdas: *lambdas}
    Drug mean: *drug_mean
    GraphGP: *graphgp
    GraphGP, no correction: &uncorrected {model: GraphGP}

bartpy:
  screens: [ccle, gdsc]
  methods:
    BART (bartpy): {<<: *paper_bart, backend: bartpy, n_draws: 200}
  trials: 5

pretraining_gain:
  screens: [ccle, gdsc]
  methods:
    GNN, no pre-training: {<<: *paper_gnn, pretrained: false}

# These three vary one thing from Table 2, and take one of their points from its run. `hold_lambda`
# takes their λ from there too; without it each trial chooses its own, from seven networks.
bias:
  screens: [ccle, gdsc]
  hold_lambda: &hold true
  methods: &curves
    BART: *paper_bart
    Treatment Embedding: *paper_embedding
    TARNet: *paper_tarnet
    CFR: *paper_cfr
    GNN: *paper_gnn
    GNN+MMD: *paper_gnn_mmd
    GraphITE: *paper_graphite
    Drug mean: *drug_mean
  eta: [0, 10, 20, 30]

drug_count:
  screens: [ccle, gdsc]
  hold_lambda: *hold
  methods: *curves
  drug_share: [0.2, 0.4, 0.6, 0.8]

widths:
  screens: [ccle, gdsc]
  hold_lambda: *hold
  methods:
    GraphITE, width 16: {<<: *paper_graphite, width: 16}
    GraphITE, width 32: {<<: *paper_graphite, width: 32}
    GraphITE, width 128: {<<: *paper_graphite, width: 128}

zero_shot:
  screens: [ccle, gdsc]
  methods:
    Mean: *mean
    GNN: *paper_gnn
    GNN+MMD: *paper_gnn_mmd
    GraphITE: *paper_graphite
    GraphGP: *graphgp
  zero_shot: [true]

zero_shot_tuned:
  screens: [ccle, gdsc]
  methods:
    Mean: *mean
    GNN: *gnn
    GNN+MMD: *gnn_mmd
    GraphITE: *graphite
    SIN: &sin {model: SIN}
    Boosted trees: &boosted {model: BoostedTrees, max_depth: 6, min_samples_leaf: 2}
    GraphGP: *graphgp
    GraphGP, no correction: *uncorrected
  zero_shot: [true]

# From the paper's setting to ours (notebook 16). `ours` stands for an estimator's default.
departures:
  screens: [ccle, gdsc]
  methods:
    BART: *paper_bart
    Treatment Embedding: *paper_embedding
    TARNet: *paper_tarnet
    CFR: *paper_cfr
    GANITE: *paper_ganite
    GNN: *paper_gnn
    GNN+MMD: *paper_gnn_mmd
    GraphITE: *paper_graphite
  trials: 20
  steps:
    components: {standardise: [covariates], min_components: ours}
    mean loss: {standardise: [covariates, outcomes], loss: ours}
    scaled ψ: {standardise: [covariates, outcomes, psi]}
    decay: {weight_decay: ours}
    100 trees: {n_trees: ours}

rivals:
  screens: [ccle, gdsc]
  methods: {SIN: *sin, Boosted trees: *boosted}

# Nothing was tuned on this screen.
untuned:
  screens: [gdsc17]
  methods:
    BART: *bart
    GNN: *gnn
    GraphITE: *graphite
    Drug mean: *drug_mean
    SIN: *sin
    Boosted trees: *boosted
    GraphGP: *graphgp

ablation:
  screens: [ccle, gdsc]
  methods:
    GraphGP, no counts: {<<: *graphgp, use_counts: false}
    GraphGP, no structure: {<<: *graphgp, structure: false}
    GraphGP, no products: {<<: *graphgp, products: false}
    GraphGP, one scale: {<<: *graphgp, drug_scales: false}
    GraphGP, no heavy tails: {<<: *graphgp, heavy_tails: false}

# Assignments under which GraphGP's correction has nothing to correct.
robustness:
  screens: [ccle, gdsc]
  methods:
    GraphGP: *graphgp
    GraphGP, no correction: *uncorrected
  assignments: [random, covariates, popularity, reputation]

floor:
  screens: [ccle, gdsc]

# Nearly full screens, in four situations (notebook 17).
well_measured:
  screens: [ccle, gdsc, gdsc17]
  methods:
    Drug mean: *drug_mean
    Ridge: {model: DrugRidge}
    Random forest: {model: DrugForest}
    Boosted trees: *boosted
    GraphGP: *uncorrected
  trials: 5
  most_measured: 10

# ---- Two-arm trials ----

# The RATE vignette's two trials (notebook 10).
sprint_accord:
  data: vignette    # or simulated, which needs no download
  horizon: 1095     # days
  n_estimators: 2000
  seeds: 30

# How large a trial must be for RATE to find heterogeneity. Each seed gives two tests.
trial_size:
  sizes: [500, 1000, 2000, 4000, 8000]
  heterogeneity: [0, 0.5, 1]
  n_estimators: 200
  seeds: 20

# Our forests against stored outputs of grf, which used 2,000 trees.
grf_agreement:
  n_estimators: 2000
  seeds: 2

# Power of the RATE targets. `shares` are the shares of units with any effect; 0 is the null.
rate_power:
  shares: [0, 0.05, 0.1, 0.25, 0.5, 1]
  n: 1000
  spread: 0.17      # standard deviation of the effects; that of the noise is 1
  simulations: 500

# Coverage of the forests' intervals, and false alarms of the sequential test.
calibration:
  n: 1000
  trees: 200
  coverage_simulations: 1000
  null_simulations: 2000
  designs:
    confounded: {confounding: 0.4}
    censored: {censored: true}
    unequal weights: {weights: 1}
    60 unequal sites: {clusters: 60, sizes: unequal}
    50 randomised sites: {clusters: 50, by_cluster: true}
    10 sites: {clusters: 10}
    10 randomised sites: {clusters: 10, by_cluster: true}
    30 randomised sites, one large: {clusters: 30, sizes: one large, by_cluster: true}
  nulls: [confounded, censored]

# The same for CausalGP (notebook 18).
calibration_gp:
  n: 1000
  coverage_simulations: 500
  null_simulations: 500
  designs:
    confounded: {confounding: 0.4}
    censored: {censored: true}
    60 unequal sites: {clusters: 60, sizes: unequal}
    10 randomised sites: {clusters: 10, by_cluster: true}
  nulls: [confounded]

# Errors of single units' effects, on standard cases and on simulations of our own (notebook 18).
sharper_effects:
  simulations: [constant, smooth, yes or no, steps, rare marker, noise columns]
  n: 1250           # of which every fifth is a test row
  seeds: 10
  trees: 2000
  draws: 200        # of the Bayesian causal forest

# RATE for pairs of drugs, on the test lines of the paper's splits (notebook 12).
rate_for_drugs:
  screens: [ccle, gdsc]
  methods: {Drug mean: *drug_mean, GraphITE: *graphite, GraphGP: *graphgp}
  seeds: 10
  eta: 40
  pairs: 20
  patients: 500     # of the larger simulated trial

# Notebook 14's analysis on a real trial.
actg175:
  source: actg175   # or simulated, which needs no download
  horizon: 1000     # days
  trees: 2000
  seeds: 5

# ---- Many arms (notebook 19) ----

social_pressure:
  source: real      # or simulated, which needs no download
  trees: 200
  splits: 4         # each half of a split learns once and grades once
  spend: 5
  vote_worth: 600   # in the units of the letters' costs

drug_trial:
  screen: gdsc17
  methods: {Drug mean: *drug_mean, GraphITE: *graphite, GraphGP: *uncorrected}
  choices: [at random, evenly matched]
  drugs: 4          # the control among them
  seeds: 25         # sets of drugs, for each choice
  patients: 2000    # of a grading trial
  repeats: 10       # grading trials for each set

many_arms_coverage:
  designs: [households, confounded, censored]
  n: 2000
  trees: 100
  simulations: 1000
  population: 400000
