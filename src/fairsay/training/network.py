"""Fine-tuning an encoder with transformers' `Trainer`, which resumes from its checkpoints."""

import json
import logging
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fairsay.core.atomic import atomically
from fairsay.core.model import Model
from fairsay.core.suspension import stop_if_suspended
from fairsay.models import loading
from fairsay.models.engine import memory
from fairsay.models.hardware import has_bfloat16, pick_device
from fairsay.training.lessons import BATCH_TEXTS, Batch

log = logging.getLogger(__name__)

RATE_BY_WIDTH = 0.04  # The learning rate is this over the encoder's width: 1e-4 for MiniLM, and 5e-5 for BERT.
WARM_UP = 0.06
REPORT_SECONDS, CHECKPOINT_SECONDS = 30, 120
WEIGHTS = "weights.pt"


def untrained(model: Model, outputs: int) -> Any:
    """Load an encoder on the CPU, under a new seeded head."""
    transformers.set_seed(0)
    network = loading.pretrained(
        transformers.AutoModelForSequenceClassification,
        model,
        num_labels=outputs,
        ignore_mismatched_sizes=True,
        dtype=torch.float32,
        attn_implementation="eager",  # On short windows it is the quickest, and every encoder has it.
    )
    # Dropout is slow on a CPU. Frozen word embeddings keep the words that no lesson has in step with the others.
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    network.get_input_embeddings().requires_grad_(False)
    return network


def fine_tune(network: Any, batches: Sequence[Batch], model: Model, folder: Path) -> None:
    """Train the network on the batches in their order. Whatever `folder` holds of that work is not done again."""
    if not (folder / WEIGHTS).exists():
        device = pick_device(model.spec.device)
        memory.reuse_freed_blocks()
        memory.limit_kernel_caches()
        arguments = transformers.TrainingArguments(
            str(folder),
            num_train_epochs=1,
            per_device_train_batch_size=1,  # Each element is a batch already.
            train_sampling_strategy="sequential",
            learning_rate=RATE_BY_WIDTH / network.config.hidden_size,
            warmup_steps=WARM_UP,
            weight_decay=0.01,
            use_cpu=device == "cpu",
            bf16=has_bfloat16(device),
            dataloader_pin_memory=False,
            remove_unused_columns=False,
            save_strategy="no",
            save_total_limit=2,
            logging_strategy="no",
            disable_tqdm=True,
            report_to="none",
        )
        trainer = transformers.Trainer(_Loss(network), arguments, _padded, batches, callbacks=[_Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        with loading.enough_memory(model, "Choose a smaller encoder, or another `device`."):
            trainer.train(resume_from_checkpoint=_last_whole_checkpoint(folder))
        with atomically(folder / WEIGHTS) as draft:
            torch.save(network.state_dict(), draft)
        for checkpoint in folder.glob("checkpoint-*"):
            shutil.rmtree(checkpoint)
    network.cpu().eval().load_state_dict(torch.load(folder / WEIGHTS, "cpu", weights_only=True))


class _Loss(nn.Module):
    """Scores a text by its worst window, as the checker will, and learns only from the reasons that have a label."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: Tensor, attention_mask: Tensor, windows: Tensor, targets: Tensor) -> dict[str, Tensor]:
        logits = self.network(input_ids=input_ids, attention_mask=attention_mask).logits.float()
        worst = torch.stack([of_text.amax(0) for of_text in logits.split(windows.tolist())])
        known = ~targets.isnan()
        loss = nn.functional.binary_cross_entropy_with_logits(worst[known], targets[known], reduction="sum")
        return {"loss": loss / BATCH_TEXTS}


def _padded(batches: list[Batch]) -> dict[str, Tensor]:
    lessons = [lesson for batch in batches for lesson in batch]
    ids = [torch.tensor(window) for windows, _ in lessons for window in windows]
    return {
        "input_ids": pad_sequence(ids, batch_first=True),
        "attention_mask": pad_sequence(list(map(torch.ones_like, ids)), batch_first=True),
        "windows": torch.tensor([len(windows) for windows, _ in lessons]),
        "targets": torch.tensor([[torch.nan if t is None else t for t in targets] for _, targets in lessons]),
    }


class _Clock(transformers.TrainerCallback):
    """Says how far training is and how long it will take, and asks for a checkpoint every few minutes."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._first_step = state.global_step
        self._started = self._reported = self._saved = time.monotonic()
        log.info("Fine-tuning on %s, from step %d of %d.", args.device, state.global_step, state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        stop_if_suspended()
        now, done = time.monotonic(), state.global_step
        if now - self._reported > REPORT_SECONDS:
            left = (now - self._started) / (done - self._first_step) * (state.max_steps - done)
            log.info("Step %d of %d, with %s left.", done, state.max_steps, timedelta(seconds=round(left)))
            self._reported = now
        if now - self._saved > CHECKPOINT_SECONDS:
            control.should_save, self._saved = True, now


def _last_whole_checkpoint(folder: Path) -> str | None:
    """Find the latest checkpoint whose state, which is written last, can be read. A kill may have torn the newest."""
    steps = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            steps[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return steps[max(steps)] if steps else None
