// The host supplies these modules, so the bundler leaves their imports alone.
export default { external: [/^shakedown:/] };
