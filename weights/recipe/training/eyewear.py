"""Who wears glasses or sunglasses in FairFace. Model-labelled, by SigLIP."""

import json

import torch

from places import WORK

from .mesh import portrait

TEACHER = "google/siglip-base-patch16-224"
PROMPTS = {
    "glasses": "a photo of a person wearing clear glasses",
    "sunglasses": "a photo of a person wearing dark sunglasses",
    "no glasses": "a photo of a person's face",
}


def eyewear(part: str, indices: list[int]) -> list[str]:
    """The labels are kept, so ask for the same faces of a part each time."""
    if not (path := WORK / f"eyewear-{part}.json").exists():
        from transformers import AutoModel, AutoProcessor

        network, found = AutoModel.from_pretrained(TEACHER).bfloat16(), list[str]()
        processor = AutoProcessor.from_pretrained(TEACHER)
        with torch.no_grad():
            prompts = processor(text=list(PROMPTS.values()), padding="max_length", return_tensors="pt")
            texts = torch.nn.functional.normalize(network.text_model(**prompts).pooler_output.float())
            for index in indices:
                pixels = torch.from_numpy(portrait(index, part)).permute(2, 0, 1)[None] / 127.5 - 1
                seen = network.vision_model(pixels.bfloat16()).pooler_output.float()
                found.append(list(PROMPTS)[int((texts @ seen[0]).argmax())])
        path.write_text(json.dumps(found))
    return list(json.loads(path.read_text()))
