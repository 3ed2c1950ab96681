"""From logits to text: sampling, the token loop, reasoning and reverse prompts."""
