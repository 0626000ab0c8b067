// Ranking and excerpts for Sphinx's search. _ext/search_page.py supplies DEFINITIONS.
{
  const DEFINITION_SCORE = 100; // above any score that Sphinx gives
  const NOT_PROSE = "swarm-player, .cell, pre, div.math, .headerlink, script, style";
  const FIRST_PLACEHOLDER = 0xe000; // Unicode's private use area
  const PLACEHOLDER = /([\ue000-\uf8ff])/;

  function getStems(text) {
    const stemmer = new Stemmer();
    return splitQuery(text.toLowerCase()).map((word) => stemmer.stemWord(word));
  }

  // Return the chapter with the shortest term that contains `query`, or the first of several.
  function findDefiningChapter(query) {
    const queryStems = getStems(query);
    return DEFINITIONS.map(([docname, term]) => ({ docname, stems: getStems(term) }))
      .filter(({ stems }) => queryStems.every((stem) => stems.includes(stem)))
      .sort((a, b) => a.stems.length - b.stems.length)[0]?.docname;
  }

  const definingChapter = findDefiningChapter(new URLSearchParams(location.search).get("q") ?? "");
  Scorer.score = ([docname, , , , score]) =>
    docname === definingChapter ? score + DEFINITION_SCORE : score;

  // Each formula is one placeholder character while Sphinx cuts the excerpt, so it is never split.
  let formulas = [];

  Search.htmlToText = (html, anchor) => {
    const article = new DOMParser().parseFromString(html, "text/html").querySelector(".bd-article");
    for (const element of article.querySelectorAll(NOT_PROSE)) element.remove();
    formulas = [...article.querySelectorAll(".math")];
    formulas.forEach((formula, index) =>
      formula.replaceWith(String.fromCharCode(FIRST_PLACEHOLDER + index)));
    const section = article.ownerDocument.getElementById(anchor.slice(1)) ?? article;
    return section.textContent.replace(/\s+/g, " ");
  };

  const makePlainSummary = Search.makeSearchSummary;
  Search.makeSearchSummary = (html, keywords, anchor) => {
    const summary = makePlainSummary(html, keywords, anchor);
    const parts = summary.textContent.split(PLACEHOLDER).map((part) =>
      PLACEHOLDER.test(part) ? formulas[part.charCodeAt(0) - FIRST_PLACEHOLDER] : part);
    summary.replaceChildren(...parts);
    MathJax.startup.promise = MathJax.startup.promise.then(() => MathJax.typesetPromise([summary]));
    return summary;
  };
}
