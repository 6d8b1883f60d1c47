// The address's fragment is the one record of the chosen stream, key and incident.

import { pageData } from "../common/data.js";

/** Files are named without the folders that they all share. */
const sharedFolder = (pageData?.streams ?? []).reduce(
  (folder, path) => {
    let shared = folder;
    while (!path.startsWith(shared)) shared = shared.replace(/[^/]*\/$/, "");
    return shared;
  },
  pageData?.streams[0]?.replace(/[^/]*$/, "") ?? "",
);

export const streamName = (stream) =>
  stream.startsWith(sharedFolder) ? stream.slice(sharedFolder.length) : stream;
export const keyName = ({ stream, key }) => key ?? streamName(stream);

export function linkTo({ stream, key }, incident = null) {
  const parts = Object.entries({ stream, key, incident }).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(parts)}`;
}

/** What the address names, if anything. */
export function linked() {
  const parts = new URLSearchParams(location.hash.slice(1));
  if (!parts.has("stream")) return null;
  return { stream: parts.get("stream"), key: parts.get("key"), incident: parts.get("incident") };
}

/** Name a first choice in the address, without a step in the history. */
export function land(target) {
  history.replaceState(null, "", linkTo(target));
}

/** Of `keys`, the one with this very name, if need be in another case. */
export function exactly(name, keys) {
  return (
    keys.find((each) => keyName(each) === name) ??
    keys.find((each) => keyName(each).toLowerCase() === name.toLowerCase())
  );
}
