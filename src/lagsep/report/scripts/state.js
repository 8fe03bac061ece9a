// What the reader has chosen. Each part of the page follows the choices that concern it.

class Choice {
  #followers = [];

  constructor(value) {
    this.value = value;
  }

  set(value) {
    this.value = value;
    for (const follower of this.#followers) follower(value);
  }

  /** Call a function now, and after every change. */
  follow(follower) {
    this.#followers.push(follower);
    follower(this.value);
  }
}

/** The components in the list, as it is sorted and filtered. */
const listed = new Choice(components);
/** The component that is looked at. */
const chosen = new Choice(components[0]);
/** The components to remove, in order of their numbers. */
const ticked = new Choice([]);
/** The stretch of time that all time courses show. */
const view = new Choice(WHOLE);

const byNumber = (number) => components.find((component) => component.number === Number(number));

function tick(some, isTicked) {
  const others = ticked.value.filter((component) => !some.includes(component));
  const all = isTicked ? [...others, ...some] : others;
  ticked.set(all.sort((a, b) => a.number - b.number));
}

/** Let a checkbox tick some components, and show whether they are ticked. */
function bindBox(box, members) {
  box.addEventListener("change", () => tick(members, box.checked));
  ticked.follow((some) => {
    const count = members.filter((component) => some.includes(component)).length;
    box.checked = count === members.length;
    box.indeterminate = count > 0 && !box.checked;
  });
}

const FEWEST_IN_VIEW = 10;

/** Show a span of time around a middle, as far as the recording allows. */
function look(middle, span = view.value.max - view.value.min) {
  span = clamp(span, timeOf(FEWEST_IN_VIEW), DURATION);
  const min = clamp(middle - span / 2, 0, DURATION - span);
  view.set({ min, max: min + span });
}

/** Move the view by a share of its span, and stretch it by a factor. */
function shift(share, factor = 1) {
  const { min, max } = view.value;
  look((min + max) / 2 + share * (max - min), factor * (max - min));
}

/** Use the browser's storage. If that is forbidden or full, ticks last as long as the page. */
function withStorage(use) {
  try {
    return use(localStorage, `lagsep ${payload.fit}`);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

const remembered = JSON.parse(withStorage((storage, key) => storage.getItem(key)) ?? "[]");
tick(remembered.map(byNumber).filter(Boolean), true);
ticked.follow((some) => {
  const numbers = JSON.stringify(some.map((component) => component.number));
  withStorage((storage, key) => storage.setItem(key, numbers));
});

// Start at the first component's largest event, with what is around it if the page holds that.
{
  const largest = components[0].events[0]?.sample ?? 0;
  const isSound = byId("players") !== null;
  if (!isSound) look(timeOf(largest), timeOf(payload.eventLength) * (thinned ? 1 : 3));
}
