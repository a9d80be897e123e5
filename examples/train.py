"""A training loop. It needs no word of Opglass: opglass record --modules -- python train.py"""

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 10))
model.to(device)
optimiser = torch.optim.AdamW(model.parameters())
data = torch.utils.data.TensorDataset(torch.randn(4096, 256), torch.randint(10, (4096,)))

for inputs, labels in torch.utils.data.DataLoader(data, batch_size=128):
    loss = torch.nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
