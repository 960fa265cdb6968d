const form = document.getElementById("filters");
const checks = [...document.querySelectorAll(".check")];

function filter() {
  const outcomes = [...form.querySelectorAll("input[type=checkbox]:checked")].map((box) => box.value);
  const suite = form.querySelector("select").value;
  const words = form.querySelector("input[type=search]").value.trim().toLowerCase();
  for (const check of checks) {
    const named = check.querySelector("summary").textContent.toLowerCase().includes(words);
    check.hidden = !(named && outcomes.includes(check.dataset.outcome) && (!suite || suite === check.dataset.suite));
  }
  const isNarrowed = checks.some((check) => check.hidden);
  for (const section of document.querySelectorAll(".suite")) {
    section.hidden = !section.querySelector(".check:not([hidden])");
    section.open ||= isNarrowed && !section.hidden;
  }
  form.querySelector("output").value = `${checks.filter((check) => !check.hidden).length} of ${checks.length} shown`;
}

// index.html#PREP-003 opens that check, and #PREP-003/2 opens it for the second environment of a merge.
function openLinked() {
  const linked = checks.find((check) => [check.dataset.id, check.dataset.anchor].includes(location.hash.slice(1)));
  if (linked) {
    linked.open = linked.parentElement.open = true;
    linked.scrollIntoView();
  }
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", openLinked);
filter();
openLinked();
