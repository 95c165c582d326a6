# The features study on real images and texts, sized for a CPU. docs/results/comparisons.md says how to lay
# out the two tables, and shows the results.
datasets:
  pacs: {table: pacs_biased.csv, image: path, label: label, group: style, environment: style, split: split,
         title: Biased PACS, credit: "PACS by Li, Yang, Song and Hospedales."}
  imdb: {table: imdb.csv, text: Text, label: Sentiment, group: version, environment: version, split: split,
         rows: 500, title: IMDb, credit: "IMDb reviews and their edits by Kaushik, Hovy and Lipton."}

features:
  experiments: [frozen, unfrozen, groups, saliency]
  frozen:
    learners: [random, erm, ifeat]
    objectives: [erm, irmv1, vrex, group_dro, dfr, dfr_s]
    strengths: [1, 100]
    steps: 200
    learning_rate: 0.001
  unfrozen: {learners: [ifeat], objectives: [vrex], strengths: [1], steps: 10, every: 10, learning_rate: 5.0e-5}
  feat: {carry: mean, include_right: true, first_steps: 20, later_steps: 20}
  erm: {steps: 40}
  data:
    cmnist_025: null
    cmnist_01: null
    pacs:
      experiments: [groups]
      backbone: {name: microsoft/resnet-50, image_size: 128, crop: false}
      depth: 0
      training: {learning_rate: 0.003, l2: 0.01}
      groups:
        steps: 200
        jtt: {first_steps: [2, 5], repeats: [5, 20]}
        afr: {gammas: [2, 4, 8, 16], head_learning_rate: 0.02}
        self: {counts: [10, 20], head_learning_rates: [0.001, 0.01]}
        xrm: {twin_steps: 200, twin_learning_rates: [0.0003, 0.001, 0.003]}
    pacs_tuned:
      dataset: pacs
      experiments: [frozen, unfrozen, saliency]
      backbone: {name: microsoft/resnet-50, image_size: 96, crop: false}
      fine_tune: true
      checkpoint_every: 10
      training: {learning_rate: 2.0e-4, batch_size: 16, l2: 0}
      resources: {mem_mb: 6000}
    imdb:
      experiments: [frozen, unfrozen]
      backbone: {name: sentence-transformers/all-MiniLM-L6-v2, max_tokens: 128, pooling: mean}
      fine_tune: true
      checkpoint_every: 10
      training: {learning_rate: 1.0e-4, batch_size: 16, l2: 0}
      resources: {mem_mb: 6000}
