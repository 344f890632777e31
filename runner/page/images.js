// Pictures that are pasted, dropped or chosen. A message holds them as `data:` addresses.
import { element } from "./markdown.js";

// The browser's storage holds about 5 MB, and models look at no more pixels than this.
const MOST_BYTES = 500_000;
const LONGEST_SIDE = 2048;
const READABLE = ["image/png", "image/jpeg", "image/webp", "image/gif"];

async function shrunk(file) {
  const bitmap = await createImageBitmap(file);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, width, height);
  return context.canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
}

// Rejects a file that is no picture.
export async function addressOf(file) {
  const sent = file.size <= MOST_BYTES && READABLE.includes(file.type) ? file : await shrunk(file);
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: reject });
    reader.readAsDataURL(sent);
  });
}

export const picture = (src) => element("img", { src, alt: "An image for the model", className: "picture" });

// As the server takes it.
export function contentOf({ content, images = [] }) {
  if (!images.length) return content;
  const parts = images.map((url) => ({ type: "image_url", image_url: { url } }));
  return [...parts, { type: "text", text: content }];
}
