# Comparisons on samples of real data, sized for a CPU.
# docs/results/comparisons.md has the results, and says what the files hold.
seeds: [0, 1, 2]

datasets:
  pacs: {folder: PACS, layout: environment/label, title: the PACS sample, credit: "PACS by Li, Yang, Song and Hospedales."}
  biased_pacs: {table: pacs_biased.csv, image: path, label: label, group: style, split: split,
                title: biased PACS, credit: "PACS by Li, Yang, Song and Hospedales."}
  reviews: {table: imdb.csv, text: Text, label: Sentiment, group: version, split: split,
            title: the reviews, credit: "IMDb reviews and their edits by Kaushik, Hovy and Lipton."}

compare:
  rotated_digits: null
  styles:
    dataset: pacs
    model: {backbone: facebook/dinov2-small, image_size: 112, width: 64, depth: 1}
    training: &training {steps: 300, learning_rate: {log_uniform: [1.0e-4, 1.0e-2]}}
    methods: all
    hold_out: each
    draws: 4
    selection: [training_domains, oracle]

  # SubpopBench's three settings: attributes known in both splits, in validation only, and in neither.
  pacs_known: &known
    dataset: biased_pacs
    model: {backbone: facebook/dinov2-small, image_size: 112, width: 64, depth: 1}
    training: *training
    methods: [erm, mixup, group_dro, irmv1, cvar_dro, jtt, lff, lisa, dfr, mmd, coral, rwg, subg, cb_loss, focal, ldam,
              balanced_softmax, crt, reweight_crt, eiil, ula, xrm]
    draws: 4
    selection: worst_group
  pacs_validation: {<<: *known, withhold: training}
  pacs_unknown: {<<: *known, withhold: [training, validation], selection: worst_class}

  reviews_known: &reviews
    <<: *known
    dataset: reviews
    model: {backbone: sentence-transformers/all-MiniLM-L6-v2, width: 64, depth: 1}
  reviews_validation: {<<: *reviews, withhold: training}
  reviews_unknown: {<<: *reviews, withhold: [training, validation], selection: worst_class}
