"""GADAM and BGADAM: networks train side by side, and after each epoch the better half breeds."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mlcli.engine.interface import Arrays, BoundOptimizer, Counters, Network
from mlcli.engine.machine import require_memory
from mlcli.errors import InputError
from mlcli.models.supervised.network import PIECE_OUTPUTS
from mlcli.rows import Floats, Rows
from mlcli.training.networks.drivers import Driver, Order, Rates, Setup, add_passes

WEIGHT_COPIES = 8  # for each member: its weights and Adam's state, and those of a checkpoint
PREDICTED_ROWS = 2**14
BOOSTED_MUTATION_SPREAD = 0.01


@dataclass
class Member:
    network: Network
    trainer: BoundOptimizer


def mating_chances(losses: NDArray[np.float64]) -> NDArray[np.float64]:
    """The softmax of minus the losses, once they are scaled to run from 0 to 1."""
    losses = np.minimum(losses, max(losses[np.isfinite(losses)], default=0.0))
    fitness = np.exp(-(losses - losses.min()) / (np.ptp(losses) or 1))
    return np.asarray(fitness / fitness.sum())


class Population(Driver):
    """The members are kept best first, with the offspring in the second half."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.rows = setup.train
        self.parents = int(setup.hyper["population"])
        size = 4 * WEIGHT_COPIES * 2 * self.parents * setup.network.architecture.size
        require_memory(size, "This population", "Choose a smaller population or --hidden.")
        self.members = [self._founder(number) for number in range(2 * self.parents)]
        self.trainer = self.members[0].trainer

    def _founder(self, number: int) -> Member:
        """Shuffling each tensor draws new weights from whatever distribution made the first."""
        setup, architecture = self.setup, self.setup.network.architecture
        weights = setup.network.weights()
        random = np.random.default_rng([setup.plan.seed, 0, number])
        for tensor in architecture.tensors if number else ():
            random.shuffle(weights[tensor.offset : tensor.end])
        network = setup.backend.network(architecture, setup.plan.seed, setup.network.precision)
        network.set_weights(weights)
        return Member(network, network.trainer(setup.plan))

    def mutations(self, random: np.random.Generator, count: int) -> NDArray[np.float64]:
        return random.random(count)

    def offspring(
        self, random: np.random.Generator, parents: list[Floats], chances: NDArray[np.float64]
    ) -> Floats:
        """Each weight comes from one of two parents, by their chances, or else mutates."""
        size = len(parents[0])
        child = np.where(random.random(size) <= chances[0] / chances.sum(), *parents)
        mutated = random.random(size) <= self.setup.hyper["mutation"] * (1 - chances.sum())
        child[mutated] = self.mutations(random, int(mutated.sum()))
        return child

    def _loss(self, member: Member) -> float:
        with np.errstate(all="ignore"):
            loss = self.setup.loss_of(member.network)
        return loss if math.isfinite(loss) else math.inf

    def next_generation(self) -> None:
        losses = np.array([self._loss(member) for member in self.members])
        ranking = np.argsort(losses, kind="stable")
        self.members = [self.members[number] for number in ranking]
        self.trainer = self.members[0].trainer
        chances = mating_chances(losses[ranking[: self.parents]])
        random = np.random.default_rng([self.setup.plan.seed, 1, self.epoch])
        for child in self.members[self.parents :]:
            pair = np.sort(random.choice(self.parents, 2, replace=False, p=chances))
            parents = [self.members[number].network.weights() for number in pair]
            child.network.set_weights(self.offspring(random, parents, chances[pair]))
            child.trainer.load_state(self.members[pair[0]].trainer.state())

    def advance(self, order: Order, rates: Rates, counters: Counters, ends_epoch: bool) -> None:
        self.trainer.train(self.rows, order, rates, counters)
        for member in self.members[1:]:
            side_work = Counters()
            member.trainer.train(self.rows, order, rates, side_work)
            add_passes(counters, side_work)
        if ends_epoch:
            self.next_generation()

    def evaluated_weights(self) -> Floats:
        evaluated = self.trainer.evaluated_weights()
        return self.members[0].network.weights() if evaluated is None else evaluated

    def own_state(self) -> Arrays:
        state: Arrays = {}
        for number, member in enumerate(self.members):
            own = member.trainer.state() if number else {}
            own["weights"] = member.network.weights()
            state |= {f"member.{number}.{name}": array for name, array in own.items()}
        return state

    def load_own_state(self, state: Arrays) -> None:
        for number, member in enumerate(self.members):
            prefix = f"member.{number}."
            own = {n.removeprefix(prefix): a for n, a in state.items() if n.startswith(prefix)}
            member.network.set_weights(own["weights"])
            if number:
                member.trainer.load_state(own)


class BoostedPopulation(Population):
    """Rows that the best member gets wrong weigh more in the next generation."""

    def __init__(self, setup: Setup) -> None:
        targets = setup.train.targets
        if targets is None or targets.ndim != 1:
            raise InputError(
                "Boosting raises the weight of misclassified rows, so it needs one column of "
                "classes. Use --opt gadam-zhang2018, the same population without it."
            )
        super().__init__(setup)
        self.boosts = np.ones(len(setup.train))

    def mutations(self, random: np.random.Generator, count: int) -> NDArray[np.float64]:
        return random.normal(0, BOOSTED_MUTATION_SPREAD, count)

    def _mistakes(self, rows: Rows) -> NDArray[np.bool_]:
        network = self.members[0].network
        threshold = network.architecture.loss.threshold
        pieces = rows.pieces(max(1, PIECE_OUTPUTS // network.architecture.widths[-1]))
        chosen = [
            outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > threshold
            for outputs in map(network.predict, pieces)
        ]
        return np.asarray(np.concatenate(chosen) != rows.selected_targets())

    def _weigh(self, boosts: NDArray[np.float64]) -> None:
        train, self.boosts = self.setup.train, boosts
        weights = np.ones(len(train.inputs), np.float32)
        weights[train.stored_numbers()] = boosts
        self.rows = replace(
            train, weights=weights if train.weights is None else weights * train.weights
        )

    def next_generation(self) -> None:
        super().next_generation()
        wrong = np.concatenate([*map(self._mistakes, self.setup.train.pieces(PREDICTED_ROWS))])
        boosts = self.boosts * np.exp(self.setup.hyper["boost"] * np.where(wrong, 1, -1))
        self._weigh(boosts / boosts.mean())

    def own_state(self) -> Arrays:
        return {**super().own_state(), "boosts": self.boosts}

    def load_own_state(self, state: Arrays) -> None:
        super().load_own_state(state)
        if self.epoch:
            self._weigh(state["boosts"])
