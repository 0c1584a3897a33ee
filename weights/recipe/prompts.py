"""Writes the embeddings of the large model's built-in prompts, so that it needs no text tower for them."""

import json
import math

import torch
from safetensors.torch import save_file
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipModel

from places import WORK
from training.bundle import stored

MODEL, REVISION = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
# Each phrase is said of each subject, and the two embeddings are averaged.
SUBJECTS = ("a driver", "a person")
PHRASES = {
    "attentive": (
        "looking at the road with hands on the wheel", "holding a steering wheel",
        "driving a car carefully, looking ahead", "sitting in a car", "wearing a seat belt", "smiling", "talking",
        "sitting",
    ),
    "away": (
        "looking to the side", "looking down", "looking back over the shoulder", "reaching for something",
        "reading a book", "using a laptop",
    ),
    "tired": ("sleeping with eyes closed", "resting the head on a hand", "rubbing the eyes"),
    "neither": (
        "looking at the camera", "touching the face", "scratching the head", "waving a hand", "wearing headphones",
        "laughing",
    ),
    "phone": (
        "talking on a mobile phone", "holding a phone to the ear", "texting on a smartphone in hand",
        "holding a mobile phone and looking at it",
    ),
    "drinking": ("drinking from a cup", "drinking from a bottle"),
    "eating": ("eating food", "biting a sandwich"),
    "smoking": ("smoking a cigarette",),
    "yawning": ("yawning, tired",),
}  # fmt: skip
BEHAVIOURS = ("phone", "drinking", "eating", "smoking", "yawning")
# Whether a kind of phrase speaks for attention. The others speak against it.
ATTENTION = {"attentive": 1, "neither": 0, "smoking": 0}


@torch.no_grad()
def main() -> None:
    model = SiglipModel.from_pretrained(MODEL, revision=REVISION).eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL, revision=REVISION)
    sentences = [f"{subject} {phrase}" for phrases in PHRASES.values() for phrase in phrases for subject in SUBJECTS]
    tokens = tokenizer(sentences, padding="max_length", max_length=64, return_tensors="pt").input_ids
    each = normalize(model.text_model(tokens).pooler_output, dim=1)
    embeddings = normalize(each.unflatten(0, (-1, len(SUBJECTS))).mean(1), dim=1)
    kinds = [kind for kind, phrases in PHRASES.items() for _ in phrases]
    about = {
        "behaviours": [kind if kind in BEHAVIOURS else None for kind in kinds],
        "attention": [round(ATTENTION.get(kind, -1) / len(PHRASES[kind]), 4) for kind in kinds],
        "scale": model.logit_scale.exp().item(),
        # For a phone its odds multiply the small classifier's, so they must start even.
        "thresholds": {"phone": math.log(len(PHRASES["phone"]) / sum(kind not in BEHAVIOURS for kind in kinds))},
    }
    path = WORK.parents[1] / "weights/prompts.safetensors"
    save_file(stored("embeddings", embeddings), path, {"prompts": json.dumps(about, separators=(",", ":"))})


if __name__ == "__main__":
    main()
