// Two pictures under one divider, which zoom and move together.
const TALLEST = 560;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

for (const figure of document.querySelectorAll(".comparison")) {
  const [stage, split, zoom, view] = [".stage", ".split", ".zoom", ".view"].map((name) => figure.querySelector(name));
  const images = figure.querySelectorAll("img"), roles = figure.querySelectorAll(".role");
  const views = JSON.parse(figure.querySelector("script").textContent);
  const layers = views[0][1];
  let scale = 1, corner = [0, 0]; // the first visible point, in shares of the picture

  view.append(...views.map(([name]) => new Option(name)));
  view.hidden = views.length === 1;
  for (const role of roles) role.append(...layers.map(([name]) => new Option(name)));
  // The layers are input, truth, then results: compare two results, or else the input with the one.
  roles[0].selectedIndex = layers.length > 3 ? 2 : 0;
  roles[1].selectedIndex = layers.length > 3 ? 3 : 2;

  function place() {
    corner = corner.map((share) => clamp(share, 0, 1 - 1 / scale));
    stage.style.setProperty("--split", `${split.value}%`);
    for (const image of images) {
      image.style.transform = `scale(${scale}) translate(${-100 * corner[0]}%, ${-100 * corner[1]}%)`;
      image.style.imageRendering = stage.clientWidth * scale > 2 * image.naturalWidth ? "pixelated" : "auto";
    }
  }
  function choose() {
    images.forEach((image, side) => {
      [image.nextElementSibling.textContent, image.src] = views[view.selectedIndex][1][roles[side].selectedIndex];
    });
  }
  function zoomAbout(point) {
    const next = 2 ** zoom.valueAsNumber;
    corner = corner.map((share, axis) => share + point[axis] / scale - point[axis] / next);
    scale = next;
    place();
  }
  function locate(event) {
    const box = stage.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  }

  images[0].onload = place;
  images[1].onload = () => {
    const aspect = images[1].naturalWidth / images[1].naturalHeight;
    Object.assign(stage.style, { aspectRatio: aspect, maxWidth: `${TALLEST * aspect}px` });
    place();
  };
  view.onchange = roles[0].onchange = roles[1].onchange = choose;
  split.oninput = place;
  zoom.oninput = () => zoomAbout([0.5, 0.5]);
  stage.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // the plain wheel scrolls the page
    event.preventDefault();
    zoom.value = zoom.valueAsNumber - Math.sign(event.deltaY) / 4;
    zoomAbout(locate(event));
  };
  stage.onpointerdown = (down) => {
    const divides = scale === 1 || down.target.matches(".divider");
    const start = locate(down), from = corner;
    const drag = (event) => {
      const point = locate(event);
      if (divides) split.value = 100 * point[0];
      else corner = from.map((share, axis) => share + (start[axis] - point[axis]) / scale);
      place();
    };
    const dragging = new AbortController(), { signal } = dragging;
    addEventListener("pointermove", drag, { signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => dragging.abort(), { signal });
    drag(down);
  };
  choose();
}
