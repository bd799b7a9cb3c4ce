// What JupyterLab loads. It expects a module federation container, which a bundler would generate.
// That is only the two methods below, so this folder is served as it stands, with no build.
(() => {
  const here = document.currentScript.src;
  let shared;

  // JupyterLab's own copy of a package. Its tokens and CodeMirror's facets go by identity.
  async function borrow(name) {
    const offers = Object.values(shared[name]);
    const factory = await (offers.find((offer) => offer.loaded) ?? offers[0]).get();
    return factory();
  }

  async function plugin(file) {
    const module = await import(new URL(file, here));
    return module.default(borrow);
  }

  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["fused-course"] = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const plugins = await Promise.all(["highlighting.js", "alt-text.js", "pages.js"].map(plugin));
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
