"""Hugging Face generation, recorded from inside, with a step for each token: python generate.py"""

import opglass
from transformers import AutoModelForCausalLM, AutoTokenizer

name = "distilbert/distilgpt2"
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
model.register_forward_pre_hook(lambda *_: opglass.step())
prompt = tokenizer("A good profiler", return_tensors="pt")

with opglass.record("generate.opg") as trace, opglass.scope("generate"):
    model.generate(**prompt, max_new_tokens=20, pad_token_id=tokenizer.eos_token_id)
print(trace.report())
