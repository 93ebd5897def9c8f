// Shown in place of any page, when the service needs a key and the browser has none.

import { post } from "../api.js";
import { h } from "../dom.js";
import { field } from "../form/field.js";
import { form } from "../form/form.js";
import { refresh } from "../navigation.js";
import { card, heading } from "../parts/page.js";

const HELP =
  "Whoever runs this service can make you one, with `crossmode keys create --project NAME`.";

export function signInPage() {
  const input = h("input", { type: "password", autocomplete: "current-password", autofocus: true });
  const key = field("Key", HELP, { element: input, input, read: () => input.value || undefined });
  const signIn = () => post("/session", { key: key.read("key") }).then(refresh);
  return h(
    "div.narrow",
    heading("Sign in", { lead: "Your key opens the data and jobs of one project." }),
    card(
      null,
      form({ "Sign in": signIn }, (footer) => [key.element, footer], "primary"),
    ),
  );
}
