// What JupyterLab loads. It expects a module federation container, which a bundler would generate.
// That is only the two methods below, so this folder is served as it stands, with no build.
(() => {
  const here = document.currentScript.src;
  const PLUGINS = "alt-text bar copies cuda-cells failures home lessons pages verdicts".split(" ");
  let shared;

  const styles = Object.assign(document.createElement("link"), { rel: "stylesheet" });
  styles.href = new URL("style.css", here);
  document.head.append(styles);

  // JupyterLab's own copy of a package. Its tokens and CodeMirror's facets go by identity.
  async function borrow(name) {
    const offers = Object.values(shared[name]);
    const factory = await (offers.find((offer) => offer.loaded) ?? offers[0]).get();
    return factory();
  }

  async function plugin(name) {
    const module = await import(new URL(`${name}.js`, here));
    return module.default(borrow);
  }

  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["fused-course"] = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const plugins = await Promise.all(PLUGINS.map(plugin));
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
