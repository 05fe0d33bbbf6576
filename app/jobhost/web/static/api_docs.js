const dark = matchMedia("(prefers-color-scheme: dark)");
const followScheme = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", followScheme);
followScheme();

SwaggerUIBundle({
  dom_id: "#api",
  url: document.getElementById("api").dataset.url,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
});
