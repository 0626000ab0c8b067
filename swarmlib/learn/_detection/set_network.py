"""The permutation-invariant network of a `Detector`. This imports torch, so is loaded lazily."""

import numpy as np

from .._torch_state import Tensor, disable_grad_and_autocast, nn, to_tensor, torch, use_seeded_state

# These hyperparameters were tuned on pilot schools that no study uses.
FISH_HIDDEN_SIZE = 32
SCHOOL_HIDDEN_SIZE = 8
TRAINING_STEPS = 800
BATCH_SIZE_PER_CLASS = 16
MAX_LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.3
FISH_LOSS_WEIGHT = 20
SCHOOL_WEIGHT_PENALTY = 0.03

#: The 10th and 90th percentiles of a normal distribution are about this many σ apart.
INTERDECILE_RANGE_IN_STDS = 2.5

#: A feature with a smaller scale in training is constant, and is mapped to 0.
MIN_FEATURE_SCALE = 1e-9

#: Keeps the logarithm of a mean probability finite.
MIN_PROBABILITY = 1e-12

#: Added to both pooled logarithms, which centres them at a probability of about 5%.
POOLED_LOG_OFFSET = 3

#: The keys of a saved file are part of its format. Each maps to its key in the `state_dict`.
STATE_KEY_BY_FILE_KEY = {
    "squash_whole.centre": "school_scaler.centre",
    "squash_whole.spread": "school_scaler.scale",
    "squash_fish.centre": "fish_scaler.centre",
    "squash_fish.spread": "fish_scaler.scale",
    "own.weight": "fish_layer.weight",
    "own.bias": "fish_layer.bias",
    "context.weight": "context_layer.weight",
    "context.bias": "context_layer.bias",
    "judge.1.weight": "fish_head.1.weight",
    "judge.1.bias": "fish_head.1.bias",
    "judge.3.weight": "fish_head.3.weight",
    "judge.3.bias": "fish_head.3.bias",
    "overall.0.weight": "school_head.0.weight",
    "overall.0.bias": "school_head.0.bias",
    "overall.2.weight": "school_head.2.weight",
    "overall.2.bias": "school_head.2.bias",
    "pool.weight": "pooling_layer.weight",
    "pool.bias": "pooling_layer.bias",
}


class RobustScaler(nn.Module):
    """Map each feature x to 2 asinh(z / 2), with z = (x - median) / scale from the training set.

    This is linear near the median, and compresses outliers such as fish far from the school.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(feature_count))
        self.register_buffer("scale", torch.ones(feature_count))

    def fit(self, rows: Tensor) -> None:
        low, median, high = torch.tensor(np.percentile(rows, [10, 50, 90], axis=0)).float()
        scale = torch.where(high > low, (high - low) / INTERDECILE_RANGE_IN_STDS, rows.std(dim=0))
        self.centre = median
        self.scale = torch.where(scale > MIN_FEATURE_SCALE, scale, torch.inf)

    def forward(self, rows: Tensor) -> Tensor:
        return 2 * torch.asinh((rows - self.centre) / self.scale / 2)


class SetNetwork(nn.Module):
    """One network scores each fish, given its school's features. A second pools the scores."""

    def __init__(self, school_feature_count: int, fish_feature_count: int) -> None:
        super().__init__()
        context_size = school_feature_count + fish_feature_count
        self.school_scaler = RobustScaler(school_feature_count)
        self.fish_scaler = RobustScaler(fish_feature_count)
        self.fish_layer = nn.Linear(fish_feature_count, FISH_HIDDEN_SIZE)
        self.context_layer = nn.Linear(context_size, FISH_HIDDEN_SIZE)
        self.fish_head = nn.Sequential(
            nn.SiLU(),
            nn.Linear(FISH_HIDDEN_SIZE, FISH_HIDDEN_SIZE),
            nn.SiLU(),
            nn.Linear(FISH_HIDDEN_SIZE, 1),
        )
        self.school_head = nn.Sequential(
            nn.Linear(context_size, SCHOOL_HIDDEN_SIZE), nn.SiLU(), nn.Linear(SCHOOL_HIDDEN_SIZE, 1)
        )
        self.pooling_layer = nn.Linear(2, 1)
        nn.init.constant_(self.pooling_layer.weight, 0.5)  # initially the mean of its two inputs

    def prepare_inputs(
        self, school_features: Tensor, fish_features: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the arguments of `forward`, from unscaled features with NaN for an absent fish.

        The context is the school's features and the mean of its fish's. A fish's deviation is its
        difference from that mean.
        """
        present_mask = ~fish_features.isnan().any(dim=2)
        scaled_features = self.fish_scaler(fish_features)
        mean_features = scaled_features.nanmean(dim=1, keepdim=True)
        context = torch.cat([self.school_scaler(school_features), mean_features[:, 0]], dim=1)
        deviations = (scaled_features - mean_features).nan_to_num()
        return context, deviations, present_mask

    def forward(
        self, context: Tensor, deviations: Tensor, present_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the log odds that each school has sick fish, and that each fish is sick."""
        activations = self.fish_layer(deviations) + self.context_layer(context)[:, None]
        fish_logits = self.fish_head(activations)[..., 0]
        fish_counts = present_mask.sum(dim=1, dtype=fish_logits.dtype)
        # Both pooled values are means, so they do not depend on the order of the fish.
        masked_logits = fish_logits.masked_fill(~present_mask, -torch.inf)
        log_mean_odds = masked_logits.logsumexp(dim=1) - fish_counts.log()
        mean_probability = (fish_logits.sigmoid() * present_mask).sum(dim=1) / fish_counts
        log_mean_probability = mean_probability.clamp(min=MIN_PROBABILITY).log()
        pooled_logs = torch.stack([log_mean_odds, log_mean_probability], dim=1) + POOLED_LOG_OFFSET
        school_logits = self.pooling_layer(pooled_logs) + self.school_head(context)
        return school_logits[:, 0], fish_logits


def train_set_network(
    school_features: np.ndarray,
    fish_features: np.ndarray,
    school_labels: np.ndarray,
    fish_labels: np.ndarray,
    seed: int,
) -> SetNetwork:
    """Fit a network to `school_labels`, and to those `fish_labels` that are not NaN."""
    compute_cross_entropy = nn.functional.binary_cross_entropy_with_logits
    with use_seeded_state(seed):
        network = SetNetwork(school_features.shape[1], fish_features.shape[2])
        school_inputs = to_tensor(school_features)
        fish_inputs = to_tensor(fish_features)
        present_mask = ~fish_inputs.isnan().any(dim=2)
        network.school_scaler.fit(school_inputs)
        network.fish_scaler.fit(fish_inputs[present_mask])
        inputs = network.prepare_inputs(school_inputs, fish_inputs)

        school_targets = to_tensor(school_labels)
        fish_targets = to_tensor(fish_labels)
        fish_weights = (present_mask & ~fish_targets.isnan()).float()
        fish_targets = fish_targets.nan_to_num()
        indices_by_class = [torch.nonzero(school_targets == label)[:, 0] for label in (0, 1)]

        # There are far fewer schools than fish, so weights on a school's features overfit first.
        penalised_weights = [network.context_layer.weight, *network.school_head[0].parameters()]
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, MAX_LEARNING_RATE, TRAINING_STEPS
        )
        for _ in range(TRAINING_STEPS):
            batch = _draw_balanced_batch(indices_by_class)
            school_logits, fish_logits = network(*(values[batch] for values in inputs))
            school_loss = compute_cross_entropy(school_logits, school_targets[batch])
            fish_loss = compute_cross_entropy(fish_logits, fish_targets[batch], fish_weights[batch])
            data_loss = school_loss + FISH_LOSS_WEIGHT * fish_loss
            squared_norm = sum(weights.square().sum() for weights in penalised_weights)
            optimiser.zero_grad()
            (data_loss + SCHOOL_WEIGHT_PENALTY * squared_norm).backward()
            optimiser.step()
            scheduler.step()
    return network


def _draw_balanced_batch(indices_by_class: list[Tensor]) -> Tensor:
    """Sample the classes equally, so that the odds are a likelihood ratio at any class balance."""
    samples = [
        indices[torch.randint(len(indices), (BATCH_SIZE_PER_CLASS,))]
        for indices in indices_by_class
    ]
    return torch.cat(samples)


def export_weights(network: SetNetwork) -> dict[str, np.ndarray]:
    """Return the weights of `network` under the keys of a saved file."""
    state = network.state_dict()
    return {
        file_key: state[state_key].numpy() for file_key, state_key in STATE_KEY_BY_FILE_KEY.items()
    }


def restore_set_network(weights: dict[str, np.ndarray]) -> SetNetwork:
    """Build a network from the result of `export_weights`."""
    # Initialising the layers must not advance the caller's random generator.
    with use_seeded_state(0):
        state = {STATE_KEY_BY_FILE_KEY[key]: to_tensor(array) for key, array in weights.items()}
        network = SetNetwork(len(state["school_scaler.centre"]), len(state["fish_scaler.centre"]))
        network.load_state_dict(state)
    return network


def predict_log_odds(
    network: SetNetwork, school_features: np.ndarray, fish_features: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the log odds that one school has sick fish, and that each of its fish is sick."""
    with disable_grad_and_autocast():
        inputs = network.prepare_inputs(
            to_tensor(school_features[None]), to_tensor(fish_features[None])
        )
        school_logits, fish_logits = network(*inputs)
    return school_logits.item(), fish_logits[0].double().numpy()
