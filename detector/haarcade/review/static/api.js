// Requests to the server. A failure has the server's message, and its status if it answered.

const token = new URLSearchParams(location.search).get("token");

async function send(path, method = "GET", body = undefined) {
  const response = await fetch(`api/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("Haarcade has stopped. Run the command again, and open its new address.");
  });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error), { status: response.status });
}

export async function ask(path, method, body) {
  return (await send(path, method, body)).json();
}

export async function fetchPicture(number, frame, styled = false) {
  const response = await send(`pictures/${number}/${frame}.jpg${styled ? "?styled" : ""}`);
  const image = new Image();
  image.src = URL.createObjectURL(await response.blob());
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}
