# The ColoredMNIST table of Arjovsky et al. (2019), with the V-REx and Fishr rows of Rame et al. (2022).
# Their settings, in our units: docs/reference/methods.md says why l2 and the strengths are multiples of theirs.
seeds: [0, 1, 2]

datasets:
  grey_mnist: {source: irm_colored_mnist, grey: true, title: ColoredMNIST without colour}

compare:
  rotated_digits: null
  irm:
    dataset: irm_colored_mnist
    model: {width: 390, depth: 2}
    training: {steps: 501, batch_size: null, learning_rate: 4.8985e-4, l2: 2.2159e-3}
    score_every: 501
    selection: last_step
    methods:
      erm: {model: {width: 256}, training: {learning_rate: 1.0e-3, l2: 1.0e-3}}
      irmv1: {strength: 182514.38, initial_strength: 2, anneal_steps: 190, reset_optimiser: false}
      vrex: {strength: 365028.76, initial_strength: 4, anneal_steps: 190, reset_optimiser: false}
      fishr: {strength: 182514.38, initial_strength: 2, anneal_steps: 190, reset_optimiser: false, centred: true}
  irm_grey:
    dataset: grey_mnist
    model: {width: 83, depth: 2}
    training: {steps: 101, batch_size: null, learning_rate: 2.8171e-3, l2: 8.6029e-4}
    score_every: 101
    selection: last_step
    methods: [erm]
