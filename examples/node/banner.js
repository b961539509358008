// Shows a banner to 200 simulated visitors through OpenFeature, and reports their clicks.
// Start `driftbandit serve`, copy its `export` line, and then: npm install && node banner.js

import { OFREPProvider } from "@openfeature/ofrep-provider";
import { OpenFeature } from "@openfeature/server-sdk";

const baseUrl = process.env.DRIFTBANDIT_URL ?? "http://127.0.0.1:8000";
const headers = [["Authorization", `Bearer ${process.env.DRIFTBANDIT_TOKEN}`]];

async function send(method, path, body) {
  const json = new Blob([JSON.stringify(body)], { type: "application/json" });
  const response = await fetch(`${baseUrl}/bandits/${path}`, { method, headers, body: json });
  if (!response.ok) throw new Error(await response.text());
}

// An operator does this once, with the admin token. The rest needs only the client token.
await send("PUT", "colour", { arms: ["red", "blue"], sticky_for: 86400 });

await OpenFeature.setProviderAndWait(new OFREPProvider({ baseUrl, headers }));
const flags = OpenFeature.getClient();
const clickRates = { red: 0.1, blue: 0.5 };
const shown = { red: 0, blue: 0 };

for (let visitor = 0; visitor < 200; visitor++) {
  const context = { targetingKey: crypto.randomUUID() };
  const { value, flagMetadata } = await flags.getStringDetails("colour", "red", context);
  shown[value]++;
  const clicked = Math.random() < clickRates[value];
  // If the evaluation failed, the value is the default and there is no decision to reward.
  if (flagMetadata.id) await send("POST", "colour/rewards", { id: flagMetadata.id, reward: clicked });
}
console.log(JSON.stringify(shown));
