// The bar with the command that removes the ticked components.

ticked.follow((some) => {
  const numbers = some.map((component) => component.number);
  byId("ticked").textContent = numbers.join(byId("removal").dataset.between);
  byId("tally").textContent = `Remove ${numbers.join(", ")}`;
  byId("removal").hidden = some.length === 0;
  byId("copy").textContent = "Copy";
});

byId("copy").addEventListener("click", async () => {
  getSelection().selectAllChildren(byId("command"));
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    byId("copy").textContent = "Selected";
  }
});

byId("clear").addEventListener("click", () => ticked.set([]));
