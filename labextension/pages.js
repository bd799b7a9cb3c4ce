// Shows a saved panel in the theme's colours. JupyterLab would show its SVG on white, and in a
// notebook that is not yet trusted, not at all. It goes in an <img>, where no script can run.

const PAGE = "application/vnd.fused-course.page+json";
const SVG = "image/svg+xml";
const AFTER_WIDGETS = 1; // a rank; the lowest wins

function inTheme(svg) {
  const theme = getComputedStyle(document.body);
  return svg.replace(/var\((--jp-[\w-]+), (#\w+)\)/g, (_, name, fallback) => {
    return theme.getPropertyValue(name) || fallback;
  });
}

export default async function (borrow) {
  const { IRenderMimeRegistry } = await borrow("@jupyterlab/rendermime");
  const { IThemeManager } = await borrow("@jupyterlab/apputils");
  const { Widget } = await borrow("@lumino/widgets");

  class Page extends Widget {
    async renderModel(model) {
      this.model = model;
      this.draw();
    }

    draw() {
      if (!this.model) return;
      const image = new Image();
      const svg = [this.model.data[SVG] ?? ""].flat().join("");
      image.src = `data:${SVG},${encodeURIComponent(inTheme(svg))}`;
      image.alt = this.model.metadata[SVG]?.alt ?? "";
      image.style.maxWidth = "max(100%, 620px)"; // any smaller could not be read, so it scrolls
      this.node.style.overflowX = "auto";
      this.node.replaceChildren(image);
    }
  }

  return {
    id: "fused-course:pages",
    autoStart: true,
    requires: [IRenderMimeRegistry],
    optional: [IThemeManager],
    activate(_, registry, themes) {
      function createRenderer() {
        const page = new Page();
        themes?.themeChanged.connect(page.draw, page); // until the page is disposed of
        return page;
      }
      registry.addFactory({ safe: true, mimeTypes: [PAGE], createRenderer }, AFTER_WIDGETS);
    },
  };
}
