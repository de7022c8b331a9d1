import torch
def has_bfloat16(device): return False
