# The defaults. --configfile and --config overlay them key by key; README.md here describes each.
seeds: [0, 1, 2, 3, 4]
device: auto
data_dir: data
tracking_uri: null

# Training settings are ours, sized for a laptop. They are not the paper's.
simplicity:
  experiments: [ifm, point_mass, ntk, slabs, digits, collage, width]
  data_seed: 0
  snapshots: 10
  sgd: {batch_size: 128, momentum: 0.9, warmup: 0.05}
  subspace: {pairs: 4000, threshold: 2, max_rank: 20, refine_steps: 200}
  corruptions:
    gaussian: [1, 2, 3, 4, 6]
    impulse: [0.1, 0.2, 0.3, 0.4]
    blur: [0.5, 1, 1.5, 2]
  methods:
    spectral_decoupling: {strength: 0.1}
    more_decay: {factor: 10}
    noise_augmentation: {level: 2}
    dbat: {members: 2, strength: 0.1}
    divdis: {heads: 2, diversity: 10, marginal: 0}

  ifm:
    dimension: 20
    rows: 2000
    margin: 1.5
    control_margin: 0.05
    width: 100
    learning_rate: 10
    weight_decay: 1.0e-4
    steps: 1000
    rank: 1
    finder: weights_svd
    other_finders: [gradient_svd, pca, random]
    methods: [independent, orthop]
    members: 2
    tolerance: 0.1

  point_mass:
    dimension: 100
    rows: 2000
    margin: 7
    control_margin: 1
    other_margins: [2, 4]
    width: 500
    learning_rate: 0.01
    weight_decay: 0
    steps: 500
    rank: 1
    finder: gradient_svd
    other_finders: [weights_svd, random]
    methods: [orthop]
    members: 2
    tolerance: 0.1

  ntk:
    dimensions: [100, 1000, 100000]
    margins: [1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 6, 7, 8, 9]

  slabs:
    sets:
      lms5: {simple_slabs: 2, complex_slabs: 5, noise: 0, dimension: 20}
      noisy_lms5: {simple_slabs: 2, complex_slabs: 5, noise: 0.1, dimension: 20}
      # At 20 dimensions, 20,000 rows are too few to learn the 7-slabs reliably.
      ms57: {simple_slabs: 5, complex_slabs: 7, noise: 0, dimension: 10}
    rows: 20000
    width: 100
    learning_rate: 30
    weight_decay: 2.0e-5
    steps: 3000
    rank: 1
    finder: weights_svd
    other_finders: [random]
    methods: [orthop]
    members: 2
    tolerance: 0.1

  digits:
    rich:
      width: 100
      learning_rate: 3
      weight_decay: 3.0e-5
      steps: 1000
      rank: 10
      finder: weights_svd
      other_finders: [gradient_svd, refined, pca, random]
      methods: [independent, orthop, spectral_decoupling, more_decay, noise_augmentation]
      members: 2
      tolerance: 0.1
    lazy:
      width: 100
      learning_rate: 0.01
      weight_decay: 0
      steps: 1000
      rank: 10
      finder: refined
      other_finders: [weights_svd, gradient_svd, optimised, optimised_from_random, pca, random]
      methods: [independent, orthop]
      members: 2
      tolerance: 0.1
    linear:
      learning_rate: 0.05
      weight_decay: 1.0e-3
      steps: 1000
      rank: 9
      finder: gradient_svd
      other_finders: [pca, random]
      methods: [orthop]
      members: 2
      tolerance: 0.1

  collage:
    easy: [0, 1]
    hard: [4, 9]
    rows: 4000
    pool: 2
    width: 100
    learning_rate: 1
    weight_decay: 1.0e-4
    steps: 600
    rank: 1
    finder: weights_svd
    other_finders: [gradient_svd, pca, random]
    methods:
      [independent, orthop, spectral_decoupling, more_decay, noise_augmentation, dbat, divdis, shuffled_training]
    members: 6
    tolerance: 0.1

  width:
    widths: [16, 32, 64, 128, 256]
    pool: 2
