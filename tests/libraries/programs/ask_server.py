"""Asks the server on this port one question, whole and streamed, and prints both answers."""

import json
import sys

import openai

client = openai.OpenAI(base_url=f"http://127.0.0.1:{sys.argv[1]}/v1", api_key="none")
request = {
    "model": client.models.list().data[0].id,
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "max_tokens": 7,
}
whole = client.chat.completions.create(**request).choices[0].message.content
stream = client.chat.completions.create(**request, stream=True)
parts = [chunk.choices[0].delta.content for chunk in stream]
print(json.dumps([whole, [part for part in parts if part]]))
