// A user's message as the fields of the JSON command "prompt". The command checks each image.
import type { HarnessV1Prompt } from '@ai-sdk/harness';

export interface Prompt {
  text: string | undefined;
  images?: { data: string }[];
}

type Refuse = (message: string) => never;

/** Base64, or a "data:" URL. Any other URL would have this machine fetch what a user names. */
function encode(content: unknown, refuse: Refuse): string {
  if (content instanceof ArrayBuffer) return Buffer.from(content).toString('base64');
  if (content instanceof Uint8Array) return Buffer.from(content).toString('base64');
  if (content instanceof URL) return encode(content.href, refuse);
  if (typeof content === 'string' && /^(data:|[^:]*$)/.test(content)) return content;
  if (content && typeof content === 'object' && 'type' in content) {
    if (content.type === 'data' && 'data' in content) return encode(content.data, refuse);
    if (content.type === 'url' && 'url' in content) return encode(content.url, refuse);
  }
  return refuse('An image must be given as bytes, base64 or a data: URL. Download it first.');
}

export function readPrompt(prompt: HarnessV1Prompt, refuse: Refuse): Prompt {
  const content = typeof prompt === 'string' ? prompt : prompt.content;
  if (typeof content === 'string') return { text: content };
  const texts = [];
  const images = [];
  for (const part of content) {
    if (part.type === 'text') texts.push(part.text);
    else if (part.type === 'image') images.push({ data: encode(part.image, refuse) });
    else if (/^image(\/|$)/.test(part.mediaType)) images.push({ data: encode(part.data, refuse) });
    else refuse(`A prompt can hold only text and images, not ${part.mediaType}.`);
  }
  return { text: texts.join('\n\n'), images };
}
