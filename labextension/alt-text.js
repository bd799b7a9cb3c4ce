// JupyterLab ignores the alt text in an output's metadata. This hands it to the <img>.

const PNG = "image/png";

export default async function (borrow) {
  const { IRenderMimeRegistry } = await borrow("@jupyterlab/rendermime");
  return {
    id: "fused-course:alt-text",
    autoStart: true,
    requires: [IRenderMimeRegistry],
    activate(_, registry) {
      const standard = registry.getFactory(PNG);
      function createRenderer(options) {
        const renderer = standard.createRenderer(options);
        const render = renderer.renderModel.bind(renderer);
        renderer.renderModel = async (model) => {
          await render(model);
          const alt = model.metadata[PNG]?.alt;
          if (alt) renderer.node.querySelector("img")?.setAttribute("alt", alt);
        };
        return renderer;
      }
      registry.addFactory({ ...standard, mimeTypes: [PNG], createRenderer }, registry.getRank(PNG));
    },
  };
}
