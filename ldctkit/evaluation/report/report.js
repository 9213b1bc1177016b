for (const viewer of document.querySelectorAll(".viewer")) {
  viewer.addEventListener("input", ({ target }) => {
    if (target.type === "range") {
      viewer.style.setProperty("--split", `${target.value}%`);
      for (const slider of viewer.querySelectorAll("[type=range]")) slider.value = target.value;
      return;
    }
    const kind = target.dataset.kind;
    for (const part of viewer.querySelectorAll(`[data-${kind}]`)) part.hidden = part.dataset[kind] !== target.value;
  });
}
