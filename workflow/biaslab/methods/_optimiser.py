"""torch's Adam and SGD without its Optimizer class, whose first use imports the compiler."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from biaslab.methods.schedule import Schedule, Tensors


class Optimiser:
    """`moments` has each parameter's state by its index, under torch.optim's names."""

    def __init__(self, parameters: list[nn.Parameter], schedule: Schedule) -> None:
        self._parameters, self._schedule = parameters, schedule
        self._is_fused = parameters[0].device.type in ("cpu", "cuda")
        self.moments: dict[int, Tensors] = {}

    def descend(self, loss: Tensor, weight_decay: float) -> None:
        """Take a step. A parameter that the loss does not reach stays as it is."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        if self._schedule.max_gradient_norm:
            nn.utils.clip_grad_norm_(self._parameters, self._schedule.max_gradient_norm)
        moved, gradients, states = [], [], []
        for index, parameter in enumerate(self._parameters):
            if parameter.grad is not None:
                if index not in self.moments:
                    self.moments[index] = self._at_rest(parameter)
                moved.append(parameter)
                gradients.append(parameter.grad)
                states.append(self.moments[index])
                parameter.grad = None
        with torch.no_grad():
            update = self._adam if self._schedule.optimiser == "adam" else self._sgd
            update(list(moved), gradients, states, weight_decay)

    def restore(self, moments: dict[int, Tensors]) -> None:
        for index, saved in moments.items():
            self.moments[index] = self._at_rest(self._parameters[index])
            for name, value in self.moments[index].items():
                value.copy_(saved[name])

    def _at_rest(self, parameter: Tensor) -> Tensors:
        if self._schedule.optimiser == "sgd":
            has_momentum = self._schedule.momentum > 0
            return {"momentum_buffer": torch.zeros_like(parameter)} if has_momentum else {}
        device = parameter.device if self._is_fused else "cpu"
        return {
            "step": torch.zeros((), dtype=torch.float32, device=device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }

    def _adam(
        self, moved: list[Tensor], gradients: list[Tensor], states: list[Tensors], decay: float
    ) -> None:
        adam(
            moved,
            gradients,
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=self._is_fused,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._schedule.learning_rate,
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )

    def _sgd(
        self, moved: list[Tensor], gradients: list[Tensor], states: list[Tensors], decay: float
    ) -> None:
        sgd(
            moved,
            gradients,
            [state.get("momentum_buffer") for state in states],
            has_sparse_grad=any(gradient.is_sparse for gradient in gradients),
            weight_decay=decay,
            momentum=self._schedule.momentum,
            lr=self._schedule.learning_rate,
            dampening=0,
            nesterov=False,
            maximize=False,
        )
