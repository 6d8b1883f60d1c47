// What page.py put into the document.

export const pageData = JSON.parse(document.getElementById("data").textContent);

/** The content of a compressed block, as a Response. */
export function unpack(block) {
  const text = atob(block.textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}
